/** The models of access requests, grants and agent tokens. */

import type { IAccessRequest, IAgentToken, IGrant } from '@jupyter-exec-agent/wire';
import { isApiError } from '../errors';
import { LiveModel } from '../models/live';
import { ValueModel } from '../models/value';
import { readPages } from '../paging';
import type { IChange, IConnection } from '../tokens';

const affectsAccess = (change: IChange) => change.access || change.state === 'deleted';

/**
 * The requests that wait for an answer, oldest first.
 *
 * One that was shown stays in its place once it is answered. The person then sees how it went, and
 * no other request slides under their pointer.
 */
export class RequestsModel extends LiveModel {
  /** Without `_sessionId`, those of all sessions. */
  constructor(
    private readonly _connection: IConnection,
    private readonly _sessionId?: string
  ) {
    super(_connection.feed);
  }

  items: readonly IAccessRequest[] = [];

  dismiss(requestId: string): void {
    this.items = this.items.filter(item => item.request_id !== requestId);
    this.emitChanged();
  }

  protected isAffectedBy(change: IChange): boolean {
    return affectsAccess(change) && (this._sessionId ?? change.session_id) === change.session_id;
  }

  protected async load(): Promise<void> {
    const { client } = this._connection;
    const { items: pending } = await readPages(paging =>
      client.pendingRequests(paging, this._sessionId)
    );
    const latest = new Map(pending.reverse().map(item => [item.request_id, item]));
    const gone = new Set<string>();
    // An approved request can still change, when a job that held up its folders ends.
    const mayChange = ({ status, notices }: IAccessRequest) =>
      status === 'pending' || notices.some(({ code }) => code === 'access_waiting');
    for (const { request_id: id } of this.items.filter(mayChange)) {
      if (!latest.has(id)) {
        await client.accessRequest(id).then(
          item => latest.set(id, item),
          (error: unknown) =>
            isApiError(error, 'not_found') ? gone.add(id) : Promise.reject(error as Error)
        );
      }
    }
    const shown = new Map(this.items.map(item => [item.request_id, item]));
    this.items = [...new Map([...shown, ...latest]).values()].filter(
      item => !gone.has(item.request_id)
    );
  }
}

/** Closing a session ends its grants. */
export function grantsModel({ client, feed }: IConnection): ValueModel<IGrant[]> {
  const isAffectedBy = (change: IChange) => affectsAccess(change) || change.state === 'closed';
  return new ValueModel(feed, isAffectedBy, async () => {
    return (await readPages(paging => client.grants(paging))).items;
  });
}

/** No event is about a token, but a new one soon shows itself by a request. */
export function tokensModel({ client, feed }: IConnection): ValueModel<IAgentToken[]> {
  return new ValueModel(feed, affectsAccess, async () => {
    return (await readPages(paging => client.agentTokens(paging))).items;
  });
}
