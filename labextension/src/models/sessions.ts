import type { ISession } from '@jupyter-exec-agent/wire';
import { isApiError } from '../errors';
import { MAX_PAGE_SIZE, readPages } from '../paging';
import { normalize } from '../search';
import type { IChange, IConnection, ISessionsModel, SessionGroup } from '../tokens';
import { LiveModel } from './live';

/** How many sessions each group shows at first. */
const PAGE_SIZE = 20;

const MIN_ID_LENGTH = 6;

const GROUPS: SessionGroup[] = ['open', 'stopped', 'closed'];

/** With more changed sessions than this, reading the list is cheaper than a request for each. */
const MAX_SINGLE_READS = 8;

/** How long the featured session may be idle before a more recently active one replaces it. */
const FEATURED_IDLE_MS = 10_000;

/** Whether the session has a kernel, or is starting one. */
export function isActive({ state }: ISession): boolean {
  return state === 'starting' || state === 'idle' || state === 'busy';
}

/** The sessions, with the sidebar's order, filter, selection and expanded rows. */
export class SessionsModel extends LiveModel implements ISessionsModel {
  constructor(private readonly _connection: IConnection) {
    super(_connection.feed);
  }

  get isEmpty(): boolean {
    return this._sessions.size === 0;
  }

  get featured(): ISession | undefined {
    return this.get(this._featuredId);
  }

  get shown(): ISession[] {
    return GROUPS.flatMap(group => this.group(group).shown);
  }

  get hasMore(): boolean {
    return this._serverHasMore || this._matching().length > this.shown.length;
  }

  get hasUnread(): boolean {
    return this._serverHasMore;
  }

  /** A session that the filter hides is left out, so that it is not deleted unseen. */
  get selection(): ReadonlySet<string> | null {
    const selected = this._selectedIds;
    const ids = selected && this._matching().map(session => session.session_id);
    return ids && new Set(ids.filter(id => selected.has(id)));
  }

  group(group: SessionGroup): { all: ISession[]; shown: ISession[] } {
    const all = this._matching().filter(it => (isActive(it) ? 'open' : it.state) === group);
    return { all, shown: all.slice(0, this._shownCount) };
  }

  setSelecting(isSelecting: boolean): void {
    this._selectedIds = isSelecting ? new Set() : null;
    this.emitChanged();
  }

  setSelected(ids: string[], selected: boolean): void {
    ids.forEach(id => (selected ? this._selectedIds?.add(id) : this._selectedIds?.delete(id)));
    this.emitChanged();
  }

  get(id: string): ISession | undefined {
    return this._sessions.get(id);
  }

  setFilter(text: string): void {
    this._filterWords = normalize(text).split(/\s+/);
    this._shownCount = PAGE_SIZE;
    this.emitChanged();
  }

  async showMore(): Promise<void> {
    this._shownCount *= 2;
    this.emitChanged();
    if (this._serverHasMore) {
      this._readCount += MAX_PAGE_SIZE;
      await this.refresh();
    }
  }

  isExpanded(id: string): boolean {
    return this._expanded.get(id) ?? id === this._featuredId;
  }

  setExpanded(id: string, expanded: boolean): void {
    this._expanded.set(id, expanded);
    this.emitChanged();
  }

  protected isAffectedBy(): boolean {
    return true;
  }

  protected async load(changes: IChange[] | null): Promise<void> {
    const ids = new Set(changes?.map(change => change.session_id));
    if (changes === null || ids.size > MAX_SINGLE_READS) {
      await this._readAll();
    } else {
      await Promise.all([...ids].map(id => this._readOne(id)));
    }
    this._updateFeatured();
  }

  /** The server lists by creation time, so old sessions that are active need their own request. */
  private async _readAll(): Promise<void> {
    const { client } = this._connection;
    const newest = await readPages(paging => client.sessions(paging), this._readCount);
    const sessions = newest.items;
    if (newest.cursor) {
      const active = await readPages(paging => client.sessions(paging, 'starting,idle,busy'));
      sessions.push(...active.items);
    }
    this._sessions = new Map(sessions.map(session => [session.session_id, session]));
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

  private _updateFeatured(): void {
    const [latest] = [...this._sessions.values()].sort(
      (a, b) => activeFirst(a, b) || lastActive(b) - lastActive(a)
    );
    if (latest && this._shouldFeature(latest)) {
      this._featuredId = latest.session_id;
      this._featuredAt = lastActive(latest);
    }
  }

  /**
   * Two agents that work at once must not make the sidebar flip between them. So an active
   * featured session is replaced only by a newly created one, or after it has been idle a while.
   */
  private _shouldFeature(latest: ISession): boolean {
    const current = this.featured;
    if (!current || !isActive(current)) {
      return true;
    }
    if (Date.parse(latest.created_at) > this._featuredAt) {
      return true;
    }
    const idleMs = lastActive(latest) - lastActive(current);
    return current.state !== 'busy' && idleMs >= FEATURED_IDLE_MS;
  }

  /** The sessions that pass the filter: the featured one, the active ones, and then the rest. */
  private _matching(): ISession[] {
    const featured = this.featured;
    const featuredFirst = (a: ISession, b: ISession) =>
      Number(b === featured) - Number(a === featured);
    return [...this._sessions.values()]
      .filter(session => matches(session, this._filterWords))
      .sort((a, b) => featuredFirst(a, b) || activeFirst(a, b) || sortTime(b) - sortTime(a));
  }

  private _sessions = new Map<string, ISession>();
  private readonly _expanded = new Map<string, boolean>();
  private _selectedIds: Set<string> | null = null;
  private _featuredId = '';
  /** The featured session's last activity at the time it was chosen. */
  private _featuredAt = 0;
  private _filterWords: string[] = [];
  private _shownCount = PAGE_SIZE;
  /** How many sessions to read from the server. The filter applies to those only. */
  private _readCount = MAX_PAGE_SIZE;
  private _serverHasMore = false;
}

function activeFirst(a: ISession, b: ISession): number {
  return Number(isActive(b)) - Number(isActive(a));
}

function lastActive(session: ISession): number {
  return Date.parse(session.last_activity);
}

/** Active sessions sort by creation, so that a row does not move while a person aims at it. */
function sortTime(session: ISession): number {
  return isActive(session) ? Date.parse(session.created_at) : lastActive(session);
}

function matches(session: ISession, words: string[]): boolean {
  const { name, session_id, state, language, isolation } = session;
  const text = normalize([name, state, language, isolation.backend].join(' '));
  // A short word would be found in one random id or another.
  const isId = (word: string) => word.length >= MIN_ID_LENGTH && session_id.includes(word);
  return words.every(word => text.includes(word) || isId(word));
}
