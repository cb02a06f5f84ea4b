/** The simple models, each defined by a request and by the changes that call for repeating it. */

import type {
  IAttachment,
  ICheckpoint,
  IFoundRun,
  IInfo,
  IMail,
  IRun,
  IRunOutputs,
  IRunQuery,
  ISession,
  IStatus,
  ISummarySection,
  ITask,
  IToolCall,
  IVariable
} from '@jupyter-exec-agent/wire';
import { readPages } from '../paging';
import type { IChange, IConnection } from '../tokens';
import { ListModel } from './list';
import { ValueModel } from './value';

/** How many items each list shows before "Show more". */
const INITIAL_COUNT = {
  attachments: 4,
  foundRuns: 30,
  mail: 10,
  summary: 20,
  toolCalls: 50,
  variables: 100
};

const affectsRun = (id: string) => (change: IChange) => change.run_ids.includes(id);
const affectsSession = (id: string) => (change: IChange) => change.session_id === id;
const never = () => false;

/** A test of a session's changes that passes all but more output from a run that is running. */
export function affectsMoreThanOutput(sessionId: string): (change: IChange) => boolean {
  let previousRunIds = '';
  return ({ session_id, state, run_ids }) => {
    if (session_id !== sessionId) {
      return false;
    }
    if (run_ids.length === 0) {
      return true;
    }
    const isMoreOutput = state === 'busy' && run_ids.join() === previousRunIds;
    previousRunIds = run_ids.join();
    return !isMoreOutput;
  };
}

/** The server's settings, which change only when it restarts. */
export function infoModel({ client, feed }: IConnection): ValueModel<IInfo> {
  return new ValueModel(feed, never, () => client.info());
}

export function sessionModel(
  { client, feed }: IConnection,
  sessionId: string
): ValueModel<ISession> {
  return new ValueModel(feed, affectsSession(sessionId), () => client.session(sessionId));
}

/** The session that a fork came from. Only its name is shown, and that never changes. */
export function parentModel(
  { client, feed }: IConnection,
  sessionId: string
): ValueModel<ISession> {
  const isDeleted = (change: IChange) =>
    change.session_id === sessionId && change.state === 'deleted';
  return new ValueModel(feed, isDeleted, () => client.session(sessionId));
}

/** All of a session's checkpoints, since a named one may lie behind all the automatic ones. */
export function checkpointsModel(
  { client, feed }: IConnection,
  sessionId: string
): ValueModel<ICheckpoint[]> {
  return new ValueModel(feed, affectsMoreThanOutput(sessionId), async () => {
    return (await readPages(paging => client.checkpoints(sessionId, paging))).items;
  });
}

/** The task that a session was created for, if any. */
export function taskModel(
  { client, feed }: IConnection,
  sessionId: string
): ValueModel<ITask | null> {
  return new ValueModel(feed, affectsSession(sessionId), () => client.taskOf(sessionId));
}

export function statusModel({ client, feed }: IConnection, runId: string): ValueModel<IStatus> {
  return new ValueModel(feed, affectsRun(runId), () => client.status(runId));
}

/** A run together with its code and outputs. */
export function runModel(
  { client, feed }: IConnection,
  runId: string
): ValueModel<IRunOutputs & { run: IRun }> {
  return new ValueModel(feed, affectsRun(runId), async () => {
    const [outputs, run] = await Promise.all([client.outputs(runId), client.run(runId)]);
    return { ...outputs, run };
  });
}

export function attachmentsModel(
  { client, feed }: IConnection,
  sessionId: string,
  runId: string
): ListModel<IAttachment> {
  return new ListModel(
    feed,
    affectsRun(runId),
    paging => client.attachments(sessionId, runId, paging),
    INITIAL_COUNT.attachments
  );
}

/** More output from a running run changes nothing that a search shows, so it is ignored. */
export function foundRunsModel(
  { client, feed }: IConnection,
  query: IRunQuery
): ListModel<IFoundRun> {
  return new ListModel(
    feed,
    ({ state, job_ids }) => state !== 'busy' || job_ids.length > 0,
    paging => client.findRuns(query, paging),
    INITIAL_COUNT.foundRuns
  );
}

export function toolCallsModel({ client, feed }: IConnection, runId: string): ListModel<IToolCall> {
  return new ListModel(
    feed,
    affectsRun(runId),
    paging => client.toolCalls(runId, paging),
    INITIAL_COUNT.toolCalls
  );
}

/** No event says that mail has arrived, so its view refreshes it when `mail_count` changes. */
export function mailModel({ client, feed }: IConnection, sessionId: string): ListModel<IMail> {
  return new ListModel(feed, never, paging => client.mail(sessionId, paging), INITIAL_COUNT.mail);
}

/** A busy kernel cannot list its variables, so they are read between runs. */
export function variablesModel(
  { client, feed }: IConnection,
  sessionId: string
): ListModel<IVariable> {
  const isAffectedBy = ({ session_id, state, run_ids }: IChange) => {
    if (session_id !== sessionId || state === 'busy') {
      return false;
    }
    // While the session stays idle, only a run can change its variables.
    return state !== 'idle' || run_ids.length > 0;
  };
  return new ListModel(
    feed,
    isAffectedBy,
    paging => client.variables(sessionId, paging),
    INITIAL_COUNT.variables
  );
}

/** A section appears only when its run ends, so more output from a running run is ignored. */
export function summaryModel(
  { client, feed }: IConnection,
  sessionId: string
): ListModel<ISummarySection> {
  const isMoreThanOutput = affectsMoreThanOutput(sessionId);
  const isAffectedBy = (change: IChange) => change.run_ids.length > 0 && isMoreThanOutput(change);
  return new ListModel(
    feed,
    isAffectedBy,
    paging => client.summary(sessionId, paging),
    INITIAL_COUNT.summary
  );
}
