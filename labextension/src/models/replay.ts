import type { IReplay } from '@jupyter-exec-agent/wire';
import type { IConnection } from '../tokens';
import { LiveModel } from './live';

/** How long one request waits for the replay to end, and so how often progress is shown. */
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

  protected isAffectedBy(): boolean {
    return false;
  }

  protected async load(): Promise<void> {
    // Keep a final result. The server forgets it when it restarts.
    if (this.value && this.value.status !== 'running') {
      return;
    }
    const waitSecs = this.value ? WAIT_SECS : 0;
    this.value = await this._connection.client.replay(this._sessionId, waitSecs);
    if (this.value.status === 'running' && this.isWatched) {
      void this.refresh();
    }
  }
}
