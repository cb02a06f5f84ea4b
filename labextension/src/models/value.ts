import type { IChange, IChangeFeed } from '../tokens';
import { LiveModel } from './live';

/** One reply, read again whenever a change concerns it. */
export class ValueModel<T> extends LiveModel {
  constructor(
    feed: IChangeFeed,
    protected readonly concerns: (change: IChange) => boolean,
    private readonly _read: () => Promise<T>
  ) {
    super(feed);
  }

  value: T | null = null;

  protected async load(): Promise<void> {
    this.value = await this._read();
  }
}
