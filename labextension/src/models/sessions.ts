import type { ISession } from '@jupyter-exec-agent/wire';
import { isApiError } from '../errors';
import { MAX_PAGE_SIZE, readPages } from '../paging';
import type { IChange, IConnection, ISessionsModel } from '../tokens';
import { LiveModel } from './live';

const PAGE_SIZE = 40;

/** Past this many changed sessions, the list is cheaper than a request for each. */
const MAX_SINGLE_READS = 8;

/** How long the featured session may rest before another takes its place. */
const FEATURE_GRACE_MS = 10_000;

export function isActive({ state }: ISession): boolean {
  return state === 'starting' || state === 'idle' || state === 'busy';
}

/** The sessions, in the order and with the folding that the sidebar shows. */
export class SessionsModel extends LiveModel implements ISessionsModel {
  constructor(private readonly _connection: IConnection) {
    super(_connection.feed);
  }

  get isEmpty(): boolean {
    return this._sessions.size === 0;
  }

  /** The most recently active session. It is listed first and is open without a click. */
  get featured(): ISession | undefined {
    return this.get(this._featuredId);
  }

  get shown(): ISession[] {
    return this._matching().slice(0, this._shownCount);
  }

  get hasMore(): boolean {
    return this._serverHasMore || this._matching().length > this._shownCount;
  }

  get(id: string): ISession | undefined {
    return this._sessions.get(id);
  }

  /** Show only the sessions whose name, id, state, language or isolation hold every word. */
  setFilter(text: string): void {
    this._words = text.toLowerCase().split(/\s+/);
    this._shownCount = PAGE_SIZE;
    this.notify();
  }

  async showMore(): Promise<void> {
    this._shownCount += PAGE_SIZE;
    this.notify();
    if (this._serverHasMore && this._matching().length < this._shownCount) {
      this._readCount += MAX_PAGE_SIZE;
      await this.refresh();
    }
  }

  isExpanded(id: string): boolean {
    return this._expanded.get(id) ?? id === this._featuredId;
  }

  /** The person's choice, which holds whichever session is featured. */
  setExpanded(id: string, expanded: boolean): void {
    this._expanded.set(id, expanded);
    this.notify();
  }

  protected concerns(): boolean {
    return true;
  }

  protected async load(changes: IChange[] | null): Promise<void> {
    const ids = new Set(changes?.map(change => change.session_id));
    if (changes === null || ids.size > MAX_SINGLE_READS) {
      await this._readAll();
    } else {
      await Promise.all([...ids].map(id => this._readOne(id)));
    }
    this._feature();
  }

  /** The list is by creation, so an old session that is still active has to be asked for. */
  private async _readAll(): Promise<void> {
    const { client } = this._connection;
    const newest = await readPages(paging => client.sessions(paging), this._readCount);
    const active = newest.cursor
      ? await readPages(paging => client.sessions(paging, 'starting,idle,busy'))
      : { items: [] };
    this._sessions = new Map([...newest.items, ...active.items].map(s => [s.session_id, s]));
    this._serverHasMore = newest.cursor !== null;
  }

  private async _readOne(id: string): Promise<void> {
    try {
      const session = await this._connection.client.session(id);
      this._sessions.set(id, session);
    } catch (error) {
      if (!isApiError(error, 'not_found')) {
        throw error;
      }
      this._sessions.delete(id);
    }
  }

  /**
   * Two agents that work at once must not make the sidebar flip between them. So the featured
   * session yields only to a newcomer, or once it rests.
   */
  private _feature(): void {
    const [latest] = [...this._sessions.values()].sort(
      (a, b) => activeFirst(a, b) || lastActive(b) - lastActive(a)
    );
    const current = this.featured;
    const keep =
      latest &&
      current &&
      isActive(current) &&
      Date.parse(latest.created_at) <= this._featuredAt &&
      (current.state === 'busy' || lastActive(latest) - lastActive(current) < FEATURE_GRACE_MS);
    if (latest && !keep) {
      this._featuredId = latest.session_id;
      this._featuredAt = lastActive(latest);
    }
  }

  /** Active sessions keep their places while they work, so that a row can be clicked. */
  private _matching(): ISession[] {
    const featured = this.featured;
    const time = (s: ISession) => (isActive(s) ? Date.parse(s.created_at) : lastActive(s));
    return [...this._sessions.values()]
      .filter(session => matches(session, this._words))
      .sort(
        (a, b) =>
          Number(b === featured) - Number(a === featured) || activeFirst(a, b) || time(b) - time(a)
      );
  }

  private _sessions = new Map<string, ISession>();
  private readonly _expanded = new Map<string, boolean>();
  private _featuredId = '';
  private _featuredAt = 0;
  private _words: string[] = [];
  private _shownCount = PAGE_SIZE;
  private _readCount = MAX_PAGE_SIZE;
  private _serverHasMore = false;
}

function activeFirst(a: ISession, b: ISession): number {
  return Number(isActive(b)) - Number(isActive(a));
}

function lastActive(session: ISession): number {
  return Date.parse(session.last_activity);
}

function matches(session: ISession, words: string[]): boolean {
  const { name, session_id, state, language, isolation } = session;
  const text = [name, session_id, state, language, isolation.backend].join(' ').toLowerCase();
  return words.every(word => text.includes(word));
}
