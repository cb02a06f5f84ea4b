import type { IChangeDiff, IChangedPath } from '@jupyter-exec-agent/wire';
import { ListModel } from '../models/list';
import { affectsMoreThanOutput } from '../models/queries';
import { ValueModel } from '../models/value';
import type { IChange, IChangeScope, IConnection } from '../tokens';

const INITIAL_COUNT = 50;

/** Changes appear when a run ends, so more output from a running run is ignored. */
function affects({ sessionId, runId }: IChangeScope): (change: IChange) => boolean {
  const isMoreThanOutput = affectsMoreThanOutput(sessionId);
  return change =>
    isMoreThanOutput(change) && change.run_ids.some(id => runId === undefined || id === runId);
}

export function changesModel(
  { client, feed }: IConnection,
  scope: IChangeScope
): ListModel<IChangeDiff> {
  return new ListModel(
    feed,
    affects(scope),
    paging => client.changes(scope, paging),
    INITIAL_COUNT
  );
}

/** One change with both of its texts. It is null once the file is as it was. */
export function diffModel(
  { client, feed }: IConnection,
  scope: IChangeScope,
  file: IChangedPath
): ValueModel<IChangeDiff | null> {
  return new ValueModel(feed, affects(scope), () => client.change(scope, file));
}
