import type { IStatus } from '@jupyter-exec-agent/wire';
import { MAX_PAGE_SIZE } from '../paging';
import type { IChange, IConnection } from '../tokens';
import { LiveModel } from './live';

/** The most runs that are shown at once, however far back the person goes. */
export const MAX_SHOWN_RUNS = 100;

/**
 * A sliding window over a session's runs.
 *
 * While it follows, the window is the newest page. Otherwise it is anchored at its oldest run, so
 * that new runs do not push out what the person is reading.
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
    return this._runs.slice(this.laterCount, this._windowEnd);
  }

  get isFollowing(): boolean {
    return this._anchorId === null;
  }

  get hasEarlier(): boolean {
    return this._windowEnd < this._runs.length || this._cursor !== null;
  }

  /** How many runs are newer than the window. */
  get laterCount(): number {
    return Math.max(0, this._windowEnd - MAX_SHOWN_RUNS);
  }

  /** Show the newest page, now and as runs arrive. */
  follow(): void {
    this._anchorId = null;
    this.emitChanged();
  }

  /** Anchor the window where it is. */
  stopFollowing(): void {
    this._anchorAt(this._windowEnd);
  }

  async showEarlier(): Promise<void> {
    this.stopFollowing();
    await this._readOlderUntil(() => this._runs.length >= this._windowEnd + this._pageSize);
    this._anchorAt(this._windowEnd + this._pageSize);
  }

  showLater(): void {
    this._anchorAt(this._windowEnd - Math.min(this._pageSize, this.laterCount));
  }

  /** Move the window just far enough to show this run, and anchor it there. */
  async reveal(id: string): Promise<void> {
    await this._readOlderUntil(() => this._indexOf(id) >= 0);
    const index = this._indexOf(id);
    if (index >= 0) {
      const endIfOldestShown = index + 1;
      const endIfNewestShown = index + MAX_SHOWN_RUNS;
      this._anchorAt(Math.min(Math.max(this._windowEnd, endIfOldestShown), endIfNewestShown));
    }
  }

  protected isAffectedBy(change: IChange): boolean {
    return change.session_id === this._sessionId && change.run_ids.length > 0;
  }

  protected async load(changes: IChange[] | null): Promise<void> {
    // Without events to go by, any run that had not ended may have changed.
    const staleIds = new Set(
      changes?.flatMap(change => change.run_ids) ??
        this._runs.filter(run => !run.terminal).map(run => run.run_id)
    );
    const seenRestoreIds = this._endedRestoreIds().filter(id => !staleIds.has(id));
    const hadRuns = this._runs.length > 0;
    const mayHaveNewRuns = changes === null || [...staleIds].some(id => this._indexOf(id) < 0);
    if (mayHaveNewRuns) {
      for (const run of await this._readNewest()) {
        staleIds.delete(run.run_id);
      }
    }
    const knownIds = [...staleIds].filter(id => this._indexOf(id) >= 0);
    await Promise.all(knownIds.map(id => this._readStatus(id)));

    // A restore that ends changes which runs are undone, and no event names those.
    this._isWindowStale ||=
      hadRuns && this._endedRestoreIds().some(id => !seenRestoreIds.includes(id));
    if (this._isWindowStale) {
      await this._readWindowAgain();
      this._isWindowStale = false;
    }

    while (this._cursor !== null && !this._hasEnoughRuns()) {
      const page = await this._readPage(this._cursor, MAX_PAGE_SIZE);
      this._runs.push(...page.items);
      this._cursor = page.cursor;
    }
  }

  /**
   * Read the newest runs, and return them.
   *
   * The list must have no gap. So an anchored window reads on until it meets the runs that it
   * knows, and a following window drops them if the first page does not reach them.
   */
  private async _readNewest(): Promise<IStatus[]> {
    let page = await this._readPage(undefined, this._pageSize);
    const newest = page.items;
    const overlapsKnownRuns = () => newest.some(run => run.run_id === this._runs[0]?.run_id);
    while (!this.isFollowing && page.cursor !== null && !overlapsKnownRuns()) {
      page = await this._readPage(page.cursor, MAX_PAGE_SIZE);
      newest.push(...page.items);
    }
    const ids = new Set(newest.map(run => run.run_id));
    const older = overlapsKnownRuns() ? this._runs.filter(run => !ids.has(run.run_id)) : [];
    if (older.length === 0) {
      this._cursor = page.cursor;
    }
    this._runs = [...newest, ...older];
    return newest;
  }

  /** Read from the newest run to the end of the window, and drop the runs beyond it. */
  private async _readWindowAgain(): Promise<void> {
    const limit = Math.min(Math.max(this._windowEnd, this._pageSize), MAX_PAGE_SIZE);
    let page = await this._readPage(undefined, limit);
    const runs = page.items;
    const hasAnchor = () => runs.some(run => run.run_id === this._anchorId);
    while (!this.isFollowing && page.cursor !== null && !hasAnchor()) {
      page = await this._readPage(page.cursor, limit);
      runs.push(...page.items);
    }
    this._runs = runs;
    this._cursor = page.cursor;
  }

  private _endedRestoreIds(): string[] {
    return this._runs.filter(run => run.is_restore && run.terminal).map(run => run.run_id);
  }

  private async _readStatus(id: string): Promise<void> {
    const status = await this._connection.client.status(id);
    this._runs[this._indexOf(id)] = status;
  }

  private _readPage(cursor: string | undefined, limit: number) {
    return this._connection.client.runs(this._sessionId, { limit, cursor });
  }

  /** Leaves the reading to `load`, so that no two reads change the list at once. */
  private async _readOlderUntil(hasEnoughRuns: () => boolean): Promise<void> {
    this._hasEnoughRuns = hasEnoughRuns;
    await this.refresh();
    this._hasEnoughRuns = () => true;
  }

  private _anchorAt(end: number): void {
    this._anchorId = this._runs[Math.min(end, this._runs.length) - 1]?.run_id ?? null;
    this.emitChanged();
  }

  private _indexOf(id: string | null): number {
    return this._runs.findIndex(run => run.run_id === id);
  }

  /** The index just past the oldest run that is shown. */
  private get _windowEnd(): number {
    const anchorIndex = this._indexOf(this._anchorId);
    return anchorIndex >= 0 ? anchorIndex + 1 : Math.min(this._pageSize, this._runs.length);
  }

  /** The runs that were read: newest first, without gaps. */
  private _runs: IStatus[] = [];
  /** The cursor of the page before `_runs`. Null if there are no older runs. */
  private _cursor: string | null = null;
  /** The oldest run in the window. Null while the window follows. */
  private _anchorId: string | null = null;
  /** It stays set if the read fails, so that the next load tries again. */
  private _isWindowStale = false;
  /** `load` reads older pages until this is true. */
  private _hasEnoughRuns = (): boolean => true;
}
