import type { ISession, ITask, RunStatus } from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';
import * as React from 'react';
import { withErrorDialog } from '../errordialog';
import { taskModel } from '../models/queries';
import { TextButton } from './buttons';
import { useServices } from './context';
import { LoadError } from './errors';
import { useLiveModel } from './hooks';
import { StatusLine } from './statusline';

/** The task that a session was created for, with its progress. Nothing for other sessions. */
export function SessionTask({ session }: { session: ISession }): React.ReactElement | null {
  // A task's session is named after the task's id, so other sessions need no request.
  return session.name?.startsWith('task-') ? <Task sessionId={session.session_id} /> : null;
}

function Task({ sessionId }: { sessionId: string }): React.ReactElement {
  const { agent, trans } = useServices();
  const model = useLiveModel(React.useMemo(() => taskModel(agent, sessionId), [agent, sessionId]));
  const task = model.value;
  if (!task) {
    return <LoadError model={model} />;
  }
  const { usage, result, error } = task;
  const [status, statusText] = describeStatus(task, trans);
  const cancel = () =>
    withErrorDialog(trans.__('Cancel task'), () => agent.client.cancelTask(task.runId));
  const tokens = (usage.estimated ? '≈ ' : '') + usage.total_tokens.toLocaleString();
  return (
    <section className="jp-ExecAgent-task" aria-label={trans.__('Task')}>
      <header>
        <StatusLine status={status}>{statusText}</StatusLine>
        {task.status === 'running' && (
          <TextButton onClick={() => void cancel()}>{trans.__('Cancel task')}</TextButton>
        )}
      </header>
      <p>{task.task}</p>
      <p className="jp-ExecAgent-facts">
        <span>{trans.__('Iteration %1 of %2', task.iteration, task.max_iterations)}</span>
        <span>{trans.__('%1 tokens', tokens)}</span>
        {result.tests_passed + result.tests_failed > 0 && (
          <span>
            {trans.__('Tests: %1 passed, %2 failed', result.tests_passed, result.tests_failed)}
          </span>
        )}
      </p>
      {error && <p>{`${error.message} ${error.hint}`}</p>}
      {result.answer && (
        <p>
          <q>{result.answer}</q>
        </p>
      )}
      <LoadError model={model} />
    </section>
  );
}

/** The run status whose icon fits the task, and the text beside that icon. */
function describeStatus(task: ITask, trans: TranslationBundle): [RunStatus, string] {
  switch (task.status) {
    case 'running':
      return ['running', task.activity || trans.__('Running')];
    case 'completed':
      return ['completed', trans.__('Task completed')];
    case 'failed':
      return ['failed', trans.__('Task failed')];
    case 'exhausted':
      return ['timeout', trans.__('A budget ran out')];
    case 'cancelled':
      return ['cancelled', trans.__('Task cancelled')];
  }
}
