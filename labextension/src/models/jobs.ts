import type { IStatus } from '@jupyter-exec-agent/wire';
import { Signal } from '@lumino/signaling';
import { isApiError } from '../errors';
import { readPages } from '../paging';
import type { IChange, IConnection, IJobsModel } from '../tokens';
import { LiveModel } from './live';

/** The jobs that have not ended. It ignores their output, so it is cheap to watch all the time. */
export class JobsModel extends LiveModel implements IJobsModel {
  constructor(private readonly _connection: IConnection) {
    super(_connection.feed);
  }

  active: readonly IStatus[] = [];
  readonly ended = new Signal<this, IStatus>(this);

  protected isAffectedBy(change: IChange): boolean {
    return change.job_ids.length > 0;
  }

  protected async load(changes: IChange[] | null): Promise<void> {
    // A short job can end before any list shows it, so take ids from the events too.
    for (const id of changes?.flatMap(change => change.job_ids) ?? []) {
      this._unfinishedIds.add(id);
    }
    const { items } = await readPages(paging => this._connection.client.activeJobs(paging));
    this.active = items;
    const activeIds = new Set(items.map(job => job.run_id));
    const unlistedIds = [...this._unfinishedIds].filter(id => !activeIds.has(id));
    await Promise.all(unlistedIds.map(id => this._emitIfEnded(id)));
    this._unfinishedIds = activeIds;
  }

  private async _emitIfEnded(id: string): Promise<void> {
    try {
      const job = await this._connection.client.status(id);
      if (job.terminal && !this._endedIds.has(id)) {
        this._endedIds.add(id);
        this.ended.emit(job);
      }
    } catch (error) {
      if (!isApiError(error, 'not_found')) {
        throw error;
      }
    }
  }

  /** The jobs that were last known to be queued or running. */
  private _unfinishedIds = new Set<string>();
  /** The jobs for which `ended` was emitted. */
  private readonly _endedIds = new Set<string>();
}
