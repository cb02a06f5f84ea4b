import type { IReplay } from '@jupyter-exec-agent/wire';
import type { IConnection } from '../tokens';
import { LiveModel } from './live';

const WAIT_SECS = 1;

/** A session's replay. It sends no events, so it is long-polled while it runs and is watched. */
export class ReplayModel extends LiveModel {
  constructor(
    private readonly _connection: IConnection,
    private readonly _sessionId: string
  ) {
    super(_connection.feed);
  }

  value: IReplay | null = null;

  protected concerns(): boolean {
    return false;
  }

  protected async load(): Promise<void> {
    // A result stays, although the server forgets it on a restart.
    if (this.value && this.value.status !== 'running') {
      return;
    }
    this.value = await this._connection.client.replay(this._sessionId, this.value ? WAIT_SECS : 0);
    if (this.value.status === 'running' && this.isWatched) {
      void this.refresh();
    }
  }
}
