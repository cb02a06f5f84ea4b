import type { IReplay, RunStatus } from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';
import * as React from 'react';
import { TextButton } from '../../components/buttons';
import { useServices } from '../../components/context';
import { LoadError } from '../../components/errors';
import { useLiveModel } from '../../components/hooks';
import { StatusLine } from '../../components/statusline';
import { CommandIDs } from '../../constants';
import { withErrorDialog } from '../../errordialog';
import { ReplayModel } from '../../models/replay';
import type { ICardProps } from '../../tokens';
import { Card, Notes } from './card';

/** The progress of a session's replay, and then the runs that did not give the same output. */
export function ReplayCard({ session, onClose }: ICardProps): React.ReactElement {
  const { agent, trans } = useServices();
  const sessionId = session.session_id;
  const model = useLiveModel(
    React.useMemo(() => new ReplayModel(agent, sessionId), [agent, sessionId])
  );
  return (
    <Card title={trans.__('Replay')} onClose={onClose}>
      {model.value && <Report sessionId={sessionId} replay={model.value} />}
      <LoadError model={model} />
    </Card>
  );
}

function Report({ sessionId, replay }: { sessionId: string; replay: IReplay }): React.ReactElement {
  const { agent, commands, trans } = useServices();
  const [status, statusText] = describeStatus(replay, trans);
  const outcomes = {
    same: trans.__('Same'),
    differs: trans.__('Differs'),
    fails: trans.__('Fails'),
    skipped: trans.__('Skipped')
  };
  const cancel = () =>
    withErrorDialog(trans.__('Replay'), () => agent.client.cancelReplay(sessionId));
  return (
    <>
      <div className="jp-ExecAgent-cardSection">
        <StatusLine status={status}>{statusText}</StatusLine>
        {replay.status === 'running' && (
          <>
            <progress
              aria-label={trans.__('Progress')}
              max={replay.total || 1}
              value={replay.done}
            />
            <TextButton onClick={() => void cancel()}>{trans.__('Cancel')}</TextButton>
          </>
        )}
        {replay.error && <p>{`${replay.error.message} ${replay.error.hint}`}</p>}
        <p className="jp-ExecAgent-facts">
          {(['same', 'differs', 'fails', 'skipped'] as const)
            .filter(outcome => replay[outcome] > 0)
            .map(outcome => (
              <span key={outcome}>{trans.__('%1: %2', outcomes[outcome], replay[outcome])}</span>
            ))}
        </p>
        <Notes notes={replay.notes} />
      </div>
      {replay.cells
        .filter(cell => cell.outcome !== 'same')
        .map(({ cell, run_id: runId, description, outcome, detail }) => (
          <section key={cell} className="jp-ExecAgent-cardSection">
            <strong>{outcomes[outcome]}</strong>
            <TextButton
              onClick={() => void commands.execute(CommandIDs.openSession, { sessionId, runId })}
            >
              {description || trans.__('Cell %1', cell)}
            </TextButton>
            {outcome === 'skipped' ? <Notes notes={[detail]} /> : <pre tabIndex={0}>{detail}</pre>}
          </section>
        ))}
    </>
  );
}

/** The run status whose icon fits the replay, and the text beside that icon. */
function describeStatus(replay: IReplay, trans: TranslationBundle): [RunStatus, string] {
  switch (replay.status) {
    case 'running':
      return ['running', trans.__('Replayed %1 of %2 runs', replay.done, replay.total)];
    case 'cancelled':
      return ['cancelled', trans.__('The replay was cancelled')];
    case 'failed':
      return ['failed', trans.__('The replay broke off')];
    case 'completed':
      return replay.reproduced
        ? ['completed', trans.__('The session reproduces')]
        : ['failed', trans.__('The session does not reproduce')];
  }
}
