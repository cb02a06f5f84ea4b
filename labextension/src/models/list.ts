import { readPages } from '../paging';
import type { IChange, IChangeFeed, IPage, IPaging } from '../tokens';
import { LiveModel } from './live';

/** The first items of a paged list, read again whenever a change affects it. */
export class ListModel<T> extends LiveModel {
  constructor(
    feed: IChangeFeed,
    protected readonly isAffectedBy: (change: IChange) => boolean,
    private readonly _read: (paging: IPaging) => Promise<IPage<T>>,
    private _count: number
  ) {
    super(feed);
  }

  items: readonly T[] = [];
  hasMore = false;

  /** Double the number of items. */
  showMore(): Promise<void> {
    this._count *= 2;
    return this.refresh();
  }

  protected async load(): Promise<void> {
    const { items, cursor } = await readPages(this._read, this._count);
    this.items = items;
    this.hasMore = cursor !== null;
  }
}
