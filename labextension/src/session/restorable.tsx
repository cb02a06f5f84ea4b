/** The offers to bring back the variables of a kernel that was lost. */

import type { ICheckpoint, IRun } from '@jupyter-exec-agent/wire';
import { closeIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import { focusContainer, IconButton, TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { RunLink } from '../components/runlink';
import { Sentence } from '../components/sentence';
import { CommandIDs } from '../constants';

/** What a restore would bring back. Null if nothing was lost, or the session is closed. */
export const RestorableContext = React.createContext<ICheckpoint | null>(null);

interface IProps {
  sessionId: string;
  checkpoint: ICheckpoint;
}

/** Above the timeline. It can be dismissed, since the agent may have made the variables anew. */
export function RestoreBanner({ sessionId, checkpoint }: IProps): React.ReactNode {
  const { trans } = useServices();
  const [isDismissed, setDismissed] = React.useState(false);
  return (
    !isDismissed && (
      <section
        className="jp-ExecAgent-notice jp-ExecAgent-offer"
        aria-label={trans.__('Lost variables')}
      >
        <p role="status">
          {trans.__('This session lost its variables when a kernel ended.')}{' '}
          <WhatIsSaved checkpoint={checkpoint} />
        </p>
        <RestoreButton sessionId={sessionId} />
        <IconButton
          icon={closeIcon}
          label={trans.__('Dismiss')}
          onClick={event => {
            focusContainer(event.currentTarget);
            setDismissed(true);
          }}
        />
      </section>
    )
  );
}

/** At the run that reports the loss. Its notice is not read again, so the session says if it holds. */
export function RestoreOffer({ run }: { run: IRun }): React.ReactNode {
  const checkpoint = React.useContext(RestorableContext);
  return (
    checkpoint &&
    !isOfLaterLoss(checkpoint, run) && (
      <div className="jp-ExecAgent-notice jp-ExecAgent-offer" role="note">
        <p>
          <WhatIsSaved checkpoint={checkpoint} />
        </p>
        <RestoreButton sessionId={run.session_id} />
      </div>
    )
  );
}

function isOfLaterLoss({ created_at, after_run_id }: ICheckpoint, run: IRun): boolean {
  const isLater = run.finished_at !== null && Date.parse(created_at) > Date.parse(run.finished_at);
  return isLater && after_run_id !== run.run_id;
}

function WhatIsSaved({ checkpoint }: { checkpoint: ICheckpoint }): React.ReactElement {
  const { trans } = useServices();
  const { variable_count: count, after_run_id: runId, missing } = checkpoint;
  return (
    <>
      {trans._n('%1 variable can be brought back.', '%1 variables can be brought back.', count)}{' '}
      {missing.length > 0 &&
        `${trans._n('%1 other cannot.', '%1 others cannot.', missing.length)} `}
      {runId && (
        <Sentence text={trans.__('The checkpoint is from after %1.', '%1')}>
          <RunLink runId={runId} />
        </Sentence>
      )}
    </>
  );
}

function RestoreButton({ sessionId }: { sessionId: string }): React.ReactElement {
  const { commands, trans } = useServices();
  const restore = (event: React.MouseEvent) => {
    focusContainer(event.currentTarget);
    void commands.execute(CommandIDs.restoreSession, { sessionId });
  };
  return <TextButton onClick={restore}>{trans.__('Restore')}</TextButton>;
}
