import { Signal } from '@lumino/signaling';
import type { IChange, IChangeFeed, ILiveModel } from '../tokens';

/**
 * Something on the server, kept current while it is watched.
 *
 * A model that nobody watches is disconnected and does no work; it catches up when it is watched
 * again. Loads never overlap, so an old answer cannot replace a newer one, and a burst of events
 * costs one further load.
 */
export abstract class LiveModel implements ILiveModel {
  constructor(private readonly _feed: IChangeFeed) {}

  readonly changed = new Signal<this, void>(this);

  /** Grows with every change. */
  revision = 0;

  /** Why the last load failed. What was loaded before it is kept. */
  error: Error | null = null;

  isLoaded = false;

  /** Keep the model current until the returned function is called. */
  watch(): () => void {
    if (this._watchers++ === 0) {
      this._feed.changed.connect(this._onChange, this);
      this._feed.connectionChanged.connect(this._onConnection, this);
      void this.refresh();
    }
    return () => {
      if (--this._watchers === 0) {
        Signal.disconnectBetween(this._feed, this);
      }
    };
  }

  /** Load afresh. It never rejects: see `error`. */
  refresh(): Promise<void> {
    this._missedChanges = true;
    return this._drain();
  }

  protected get isWatched(): boolean {
    return this._watchers > 0;
  }

  protected abstract concerns(change: IChange): boolean;

  /** Catch up with these changes, or, given null, with whatever may have happened. */
  protected abstract load(changes: IChange[] | null): Promise<void>;

  protected notify(): void {
    this.revision++;
    this.changed.emit();
  }

  private _onChange(_: unknown, change: IChange): void {
    if (this.concerns(change)) {
      this._changes.push(change);
      void this._drain();
    }
  }

  private _onConnection(_: unknown, connected: boolean): void {
    if (connected) {
      void this.refresh();
    }
  }

  private _drain(): Promise<void> {
    this._next ??= this._last = this._last.then(() => {
      this._next = null;
      return this._loadPending();
    });
    return this._next;
  }

  private async _loadPending(): Promise<void> {
    const changes = this._missedChanges ? null : this._changes;
    this._changes = [];
    this._missedChanges = false;
    try {
      await this.load(changes);
      this.error = null;
      this.isLoaded = true;
    } catch (error) {
      this.error = error as Error;
      this._missedChanges = true;
    }
    this.notify();
  }

  private _watchers = 0;
  private _changes: IChange[] = [];
  private _missedChanges = true;
  /** The load that waits for its turn, if any, and the last one in line. */
  private _next: Promise<void> | null = null;
  private _last = Promise.resolve();
}
