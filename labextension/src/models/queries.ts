/** The models that need no logic but what to read, and when. */

import type {
  IAttachment,
  IInfo,
  IMail,
  IRun,
  IRunOutputs,
  ISession,
  IStatus,
  ISummarySection,
  ITask,
  IToolCall,
  IVariable
} from '@jupyter-exec-agent/wire';
import type { IChange, IConnection } from '../tokens';
import { ListModel } from './list';
import { ValueModel } from './value';

const ofRun = (id: string) => (change: IChange) => change.run_ids.includes(id);

export function infoModel({ client, feed }: IConnection): ValueModel<IInfo> {
  return new ValueModel(
    feed,
    () => false,
    () => client.info()
  );
}

export function sessionModel({ client, feed }: IConnection, id: string): ValueModel<ISession> {
  return new ValueModel(
    feed,
    change => change.session_id === id,
    () => client.session(id)
  );
}

export function taskModel({ client, feed }: IConnection, id: string): ValueModel<ITask | null> {
  return new ValueModel(
    feed,
    change => change.session_id === id,
    () => client.taskOf(id)
  );
}

export function statusModel({ client, feed }: IConnection, id: string): ValueModel<IStatus> {
  return new ValueModel(feed, ofRun(id), () => client.status(id));
}

export function runModel(
  { client, feed }: IConnection,
  id: string
): ValueModel<IRunOutputs & { run: IRun }> {
  return new ValueModel(feed, ofRun(id), async () => {
    const [outputs, run] = await Promise.all([client.outputs(id), client.run(id)]);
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
    ofRun(runId),
    paging => client.attachments(sessionId, runId, paging),
    4
  );
}

export function toolCallsModel({ client, feed }: IConnection, id: string): ListModel<IToolCall> {
  return new ListModel(feed, ofRun(id), paging => client.toolCalls(id, paging), 50);
}

/** No event tells mail from output, so its view refreshes it when the session's count changes. */
export function mailModel({ client, feed }: IConnection, id: string): ListModel<IMail> {
  return new ListModel(
    feed,
    () => false,
    paging => client.mail(id, paging),
    10
  );
}

/** A busy kernel cannot be asked, so variables are read between runs. */
export function variablesModel({ client, feed }: IConnection, id: string): ListModel<IVariable> {
  return new ListModel(
    feed,
    ({ session_id, state, run_ids }) =>
      session_id === id && state !== 'busy' && (state !== 'idle' || run_ids.length > 0),
    paging => client.variables(id, paging),
    100
  );
}

/** A section appears when its run ends, so more output from the same busy run is no news. */
export function summaryModel(
  { client, feed }: IConnection,
  id: string
): ListModel<ISummarySection> {
  let previous = '';
  const concerns = ({ session_id, state, run_ids }: IChange) => {
    if (session_id !== id || run_ids.length === 0) {
      return false;
    }
    const repeated = state === 'busy' && run_ids.join() === previous;
    previous = run_ids.join();
    return !repeated;
  };
  return new ListModel(feed, concerns, paging => client.summary(id, paging), 20);
}
