import type { IStatus } from '@jupyter-exec-agent/wire';
import { MAX_PAGE_SIZE } from '../paging';
import type { IChange, IConnection } from '../tokens';
import { LiveModel } from './live';

/** The most runs that are shown at once, however far back the person goes. */
export const MAX_SHOWN = 100;

/**
 * A window on a session's runs.
 *
 * While it follows, it shows the newest page. Once held, it stays on the run at its old end, so
 * that what the person reads is not pushed out by new runs.
 */
export class RunsModel extends LiveModel {
  constructor(
    private readonly _connection: IConnection,
    private readonly _sessionId: string,
    private readonly _pageSize: number
  ) {
    super(_connection.feed);
  }

  /** Newest first. */
  get shown(): IStatus[] {
    return this._runs.slice(this.laterCount, this._end);
  }

  get isFollowing(): boolean {
    return this._anchor === null;
  }

  get hasEarlier(): boolean {
    return this._end < this._runs.length || this._cursor !== null;
  }

  /** How many runs are newer than the window. */
  get laterCount(): number {
    return Math.max(0, this._end - MAX_SHOWN);
  }

  follow(): void {
    this._anchor = null;
    this.notify();
  }

  hold(): void {
    this._holdAt(this._end);
  }

  async showEarlier(): Promise<void> {
    this.hold();
    await this._readBack(() => this._runs.length >= this._end + this._pageSize);
    this._holdAt(this._end + this._pageSize);
  }

  showLater(): void {
    this._holdAt(this._end - Math.min(this._pageSize, this.laterCount));
  }

  /** Move the window as little as it takes to show this run, and hold it there. */
  async reveal(id: string): Promise<void> {
    await this._readBack(() => this._indexOf(id) >= 0);
    const index = this._indexOf(id);
    if (index >= 0) {
      this._holdAt(Math.min(Math.max(this._end, index + 1), index + MAX_SHOWN));
    }
  }

  protected concerns(change: IChange): boolean {
    return change.session_id === this._sessionId && change.run_ids.length > 0;
  }

  protected async load(changes: IChange[] | null): Promise<void> {
    const stale = new Set(
      changes?.flatMap(change => change.run_ids) ??
        this._runs.filter(run => !run.terminal).map(run => run.run_id)
    );
    if (changes === null || [...stale].some(id => this._indexOf(id) < 0)) {
      for (const run of await this._readNewest()) {
        stale.delete(run.run_id);
      }
    }
    await Promise.all([...stale].filter(id => this._indexOf(id) >= 0).map(id => this._readOne(id)));

    while (this._cursor !== null && !this._isFarEnough()) {
      const page = await this._readPage(this._cursor, MAX_PAGE_SIZE);
      this._runs.push(...page.items);
      this._cursor = page.cursor;
    }
  }

  /** Read from the newest run back to one that is known, and return what was read. */
  private async _readNewest(): Promise<IStatus[]> {
    let page = await this._readPage(undefined, this._pageSize);
    const fresh = page.items;
    const reachesKnown = () => fresh.some(run => run.run_id === this._runs[0]?.run_id);
    while (!this.isFollowing && page.cursor !== null && !reachesKnown()) {
      page = await this._readPage(page.cursor, MAX_PAGE_SIZE);
      fresh.push(...page.items);
    }
    const ids = new Set(fresh.map(run => run.run_id));
    const older = reachesKnown() ? this._runs.filter(run => !ids.has(run.run_id)) : [];
    if (older.length === 0) {
      this._cursor = page.cursor;
    }
    this._runs = [...fresh, ...older];
    return fresh;
  }

  private async _readOne(id: string): Promise<void> {
    const status = await this._connection.client.status(id);
    this._runs[this._indexOf(id)] = status;
  }

  private _readPage(cursor: string | undefined, limit: number) {
    return this._connection.client.runs(this._sessionId, { limit, cursor });
  }

  /** Older runs are read by `load` as well, so that no two reads change the list at once. */
  private async _readBack(isFarEnough: () => boolean): Promise<void> {
    this._isFarEnough = isFarEnough;
    await this.refresh();
    this._isFarEnough = () => true;
  }

  private _holdAt(end: number): void {
    this._anchor = this._runs[Math.min(end, this._runs.length) - 1]?.run_id ?? null;
    this.notify();
  }

  private _indexOf(id: string | null): number {
    return this._runs.findIndex(run => run.run_id === id);
  }

  /** The index just past the oldest run that is shown. */
  private get _end(): number {
    return this._indexOf(this._anchor) + 1 || Math.min(this._pageSize, this._runs.length);
  }

  /** Newest first, without gaps. `_cursor` leads to the runs before them. */
  private _runs: IStatus[] = [];
  private _cursor: string | null = null;
  private _anchor: string | null = null;
  private _isFarEnough = (): boolean => true;
}
