import type { IChange, IChangeFeed } from '../tokens';
import { LiveModel } from './live';

/** One reply of the server, read again whenever a change affects it. */
export class ValueModel<T> extends LiveModel {
  constructor(
    feed: IChangeFeed,
    protected readonly isAffectedBy: (change: IChange) => boolean,
    private readonly _read: () => Promise<T>
  ) {
    super(feed);
  }

  value: T | null = null;

  protected async load(): Promise<void> {
    this.value = await this._read();
  }
}
