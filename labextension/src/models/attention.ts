import type { IAttentionItem } from '@jupyter-exec-agent/wire';
import { Signal } from '@lumino/signaling';
import { MAX_PAGE_SIZE } from '../paging';
import type { IAttentionModel, IChange, IConnection } from '../tokens';
import { LiveModel } from './live';

/** What waits for the person. The server keeps it, so every tab and every reload agree. */
export class AttentionModel extends LiveModel implements IAttentionModel {
  constructor(private readonly _connection: IConnection) {
    super(_connection.feed);
  }

  items: readonly IAttentionItem[] = [];
  total = 0;
  readonly arrived = new Signal<this, IAttentionItem[]>(this);

  async markSeen(isSeen: (item: IAttentionItem) => boolean): Promise<void> {
    let ids = this.items.filter(isSeen).map(item => item.item_id);
    while (ids.length > 0) {
      const hasOlderItems = this.total > this.items.length;
      await this._connection.client.markSeen(ids);
      await this.refresh();
      const next = hasOlderItems && !this.error ? this.items : [];
      ids = next.filter(isSeen).map(item => item.item_id);
    }
  }

  markSessionSeen(sessionId: string): void {
    // A request waits until it is answered. If this fails, the other items stay listed too.
    this.markSeen(item => item.session_id === sessionId && item.kind !== 'access').catch(
      console.warn
    );
  }

  protected isAffectedBy(change: IChange): boolean {
    return change.attention || change.state === 'deleted';
  }

  protected async load(): Promise<void> {
    const { items, total } = await this._connection.client.attention({ limit: MAX_PAGE_SIZE });
    // An item that is older than a known one has only moved up from the next page.
    const known = new Set(this.items.map(item => item.item_id));
    const newest = Date.parse(this.items[0]?.created_at ?? '');
    const hadMore = this.total > this.items.length;
    const arrived = items.filter(
      item => !known.has(item.item_id) && !(hadMore && Date.parse(item.created_at) <= newest)
    );
    this.items = items;
    this.total = total;
    if (arrived.length > 0) {
      this.arrived.emit(arrived);
    }
  }
}
