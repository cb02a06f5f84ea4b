import type { IStatus } from '@jupyter-exec-agent/wire';
import { Signal } from '@lumino/signaling';
import { isApiError } from '../errors';
import { readPages } from '../paging';
import type { IChange, IConnection, IJobsModel } from '../tokens';
import { LiveModel } from './live';

/** The jobs that have not ended. Their output is no concern here, so watching is cheap. */
export class JobsModel extends LiveModel implements IJobsModel {
  constructor(private readonly _connection: IConnection) {
    super(_connection.feed);
  }

  active: readonly IStatus[] = [];

  /** Once for each job, also if it ended while the server was out of reach. */
  readonly ended = new Signal<this, IStatus>(this);

  protected concerns(change: IChange): boolean {
    return change.job_ids.length > 0;
  }

  protected async load(changes: IChange[] | null): Promise<void> {
    // A short job is over before any list shows it, so the events' ids count too.
    for (const id of changes?.flatMap(change => change.job_ids) ?? []) {
      this._awaited.add(id);
    }
    const { items } = await readPages(paging => this._connection.client.activeJobs(paging));
    this.active = items;
    const activeIds = new Set(items.map(job => job.run_id));
    await Promise.all([...this._awaited].filter(id => !activeIds.has(id)).map(id => this._end(id)));
    this._awaited = activeIds;
  }

  private async _end(id: string): Promise<void> {
    try {
      const job = await this._connection.client.status(id);
      if (job.terminal && !this._announced.has(id)) {
        this._announced.add(id);
        this.ended.emit(job);
      }
    } catch (error) {
      if (!isApiError(error, 'not_found')) {
        throw error;
      }
    }
  }

  private _awaited = new Set<string>();
  private readonly _announced = new Set<string>();
}
