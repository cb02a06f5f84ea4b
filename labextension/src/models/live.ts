import { Signal } from '@lumino/signaling';
import type { IChange, IChangeFeed, ILiveModel } from '../tokens';

/**
 * The base class of all models: a copy of something on the server, kept current while it is
 * watched. A subclass says which changes affect it, and how to load.
 *
 * A model that nobody watches ignores events and makes no request; it reloads when it is watched
 * again. Loads never overlap, so an old reply cannot replace a newer one, and a burst of events
 * costs only one more load.
 */
export abstract class LiveModel implements ILiveModel {
  constructor(private readonly _feed: IChangeFeed) {}

  readonly changed = new Signal<this, void>(this);
  revision = 0;
  error: Error | null = null;
  isLoaded = false;

  watch(): () => void {
    this._watcherCount++;
    if (this._watcherCount === 1) {
      this._feed.changed.connect(this._onChange, this);
      this._feed.connectionChanged.connect(this._onConnectionChanged, this);
      void this.refresh();
    }
    return () => {
      this._watcherCount--;
      if (this._watcherCount === 0) {
        Signal.disconnectBetween(this._feed, this);
      }
    };
  }

  refresh(): Promise<void> {
    this._needsFullLoad = true;
    return this._scheduleLoad();
  }

  protected get isWatched(): boolean {
    return this._watcherCount > 0;
  }

  /** Whether this event calls for a load. */
  protected abstract isAffectedBy(change: IChange): boolean;

  /** Load what these changes affect. Null means that anything may have changed. */
  protected abstract load(changes: IChange[] | null): Promise<void>;

  protected emitChanged(): void {
    this.revision++;
    this.changed.emit();
  }

  private _onChange(_: unknown, change: IChange): void {
    if (this.isAffectedBy(change)) {
      this._pendingChanges.push(change);
      void this._scheduleLoad();
    }
  }

  private _onConnectionChanged(_: unknown, connected: boolean): void {
    if (connected) {
      void this.refresh();
    }
  }

  /** Queue a load behind the current one, unless one is queued already. */
  private _scheduleLoad(): Promise<void> {
    if (this._queuedLoad === null) {
      this._queuedLoad = this._lastLoad.then(() => {
        this._queuedLoad = null;
        return this._loadPending();
      });
      this._lastLoad = this._queuedLoad;
    }
    return this._queuedLoad;
  }

  private async _loadPending(): Promise<void> {
    const changes = this._needsFullLoad ? null : this._pendingChanges;
    this._pendingChanges = [];
    this._needsFullLoad = false;
    try {
      await this.load(changes);
      this.error = null;
      this.isLoaded = true;
    } catch (error) {
      this.error = error as Error;
      this._needsFullLoad = true;
    }
    this.emitChanged();
  }

  private _watcherCount = 0;
  private _pendingChanges: IChange[] = [];
  private _needsFullLoad = true;
  /** The load that has not started yet, if any. */
  private _queuedLoad: Promise<void> | null = null;
  /** The load that was scheduled last, whether it is queued, running or done. */
  private _lastLoad = Promise.resolve();
}
