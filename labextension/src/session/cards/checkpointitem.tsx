import type { ICheckpoint, ISession } from '@jupyter-exec-agent/wire';
import { showErrorMessage } from '@jupyterlab/apputils';
import * as React from 'react';
import { confirmDeleteCheckpoint } from '../../checkpoints/dialogs';
import { describeRefusal } from '../../checkpoints/refusals';
import { focusContainer, TextButton } from '../../components/buttons';
import { useServices } from '../../components/context';
import { RunLink } from '../../components/runlink';
import { Sentence } from '../../components/sentence';
import { When } from '../../components/when';
import { CommandIDs } from '../../constants';
import { isApiError } from '../../errors';
import { checkpointTitle, formatBytes } from '../../labels';
import { MissingVariables } from '../restoredetails';

/** One checkpoint in the card: what it holds, and what can be done with it. */
export function CheckpointItem(props: {
  session: ISession;
  checkpoint: ICheckpoint;
  onDeleted: () => void;
}): React.ReactElement {
  const { session, checkpoint, onDeleted } = props;
  const { agent, commands, trans } = useServices();
  const { checkpoint_id: id, after_run_id: runId, missing } = checkpoint;
  const sessionId = session.session_id;
  const execute = (command: string) =>
    void commands.execute(command, { sessionId, checkpoint: id });
  const remove = async (button: Element) => {
    if (!(await confirmDeleteCheckpoint(checkpoint, trans))) {
      return;
    }
    focusContainer(button);
    await agent.client.deleteCheckpoint(sessionId, id).catch((error: unknown) => {
      if (!isApiError(error, 'not_found')) {
        void showErrorMessage(trans.__('Not deleted'), describeRefusal(error, trans));
      }
    });
    onDeleted();
  };
  return (
    <li className="jp-ExecAgent-cardSection" aria-label={checkpointTitle(checkpoint, trans)}>
      {!checkpoint.automatic && <strong>{checkpointTitle(checkpoint, trans)}</strong>}
      <div className="jp-ExecAgent-afterRun">
        {runId ? (
          <Sentence text={trans.__('After %1', '%1')}>
            <RunLink runId={runId} />
          </Sentence>
        ) : (
          trans.__('Before any run')
        )}
      </div>
      <div className="jp-ExecAgent-facts jp-mod-wrap">
        <span>{trans._n('%1 variable', '%1 variables', checkpoint.variable_count)}</span>
        <span>{formatBytes(checkpoint.size_bytes)}</span>
        <When time={checkpoint.created_at} />
      </div>
      {missing.length > 0 && (
        <details>
          <summary>{trans._n('%1 was not saved', '%1 were not saved', missing.length)}</summary>
          <MissingVariables missing={missing} />
        </details>
      )}
      <div className="jp-ExecAgent-cardActions">
        {session.state !== 'closed' && (
          <TextButton onClick={() => execute(CommandIDs.restoreSession)}>
            {trans.__('Restore')}
          </TextButton>
        )}
        <TextButton onClick={() => execute(CommandIDs.forkSession)}>{trans.__('Fork')}</TextButton>
        <TextButton onClick={event => void remove(event.currentTarget)}>
          {trans.__('Delete')}
        </TextButton>
      </div>
    </li>
  );
}
