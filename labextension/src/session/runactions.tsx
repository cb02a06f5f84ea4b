import type { IStatus } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { CommandIDs } from '../constants';

/** The buttons that go back to before a run, and fork after it. */
export function RunActions(props: {
  run: IStatus;
  canGoBack: boolean;
  canFork: boolean;
}): React.ReactNode {
  const { run, canGoBack, canFork } = props;
  const { session_id: sessionId, run_id: runId } = run;
  const { commands, trans } = useServices();
  // Neither a run that was cancelled in the queue nor a file tool has changed the variables.
  if (!run.terminal || !run.started_at || run.file_action) {
    return null;
  }
  const button = (text: string, label: string, command: string, state: object) => (
    <TextButton
      aria-label={label}
      title={label}
      onClick={() => void commands.execute(command, { sessionId, ...state })}
    >
      {text}
    </TextButton>
  );
  return (
    <>
      {canGoBack &&
        button(
          trans.__('Go back'),
          trans.__('Go back to before this run'),
          CommandIDs.restoreSession,
          { beforeRun: runId }
        )}
      {canFork &&
        button(trans.__('Fork'), trans.__('Fork from here'), CommandIDs.forkSession, {
          afterRun: runId
        })}
    </>
  );
}
