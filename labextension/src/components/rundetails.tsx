/** The parts of a run's heading that the sidebar and the timeline share. */

import type { IStatus } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { CommandIDs } from '../constants';
import { restoredIcon, statusIcons } from '../icons';
import { formatClock, formatDuration, runTitle, statusLabel } from '../labels';
import { focusContainer, TextButton } from './buttons';
import { useServices, VisibleContext } from './context';

interface IProps {
  run: IStatus;
}

/** The icon of a run's status. A restore that has succeeded has one of its own. */
export function StatusIcon({
  run: { status, is_restore, file_action }
}: IProps): React.ReactElement {
  const { trans } = useServices();
  const isRestored = (is_restore || file_action === 'revert') && status === 'completed';
  const label = isRestored ? trans.__('Restored') : statusLabel(status, trans);
  const icon = isRestored ? restoredIcon : statusIcons[status];
  return (
    <span
      className="jp-ExecAgent-status"
      data-status={status}
      role="img"
      aria-label={label}
      title={label}
    >
      <icon.react tag={null} />
    </span>
  );
}

/** A run's description, or else its first line of code. */
export function RunTitle({ run }: IProps): React.ReactElement {
  const title = runTitle(run, useServices().trans);
  const kind = run.description ? 'jp-mod-description' : 'jp-mod-code';
  return (
    <span
      className={`jp-ExecAgent-title ${kind} ${run.undone_by ? 'jp-mod-undone' : ''}`}
      title={title}
    >
      {title}
    </span>
  );
}

/** Says that a restore took back what the run did to the variables. */
export function UndoneMark({ run }: IProps): React.ReactElement | null {
  const { trans } = useServices();
  return run.undone_by ? (
    <span
      className="jp-ExecAgent-undone"
      title={trans.__('What this run did to the variables was taken back.')}
    >
      {trans.__('Undone')}
    </span>
  ) : null;
}

/** Who sent the run: the agent or a person. */
export function Actor({ run: { actor } }: IProps): React.ReactElement {
  const { trans } = useServices();
  return (
    <span className="jp-ExecAgent-actor" data-actor={actor}>
      {actor === 'human' ? trans.__('Person') : trans.__('Agent')}
    </span>
  );
}

/** How long a run took, or a ticking clock while it runs. */
export function Duration({ run }: IProps): React.ReactElement | null {
  if (run.status === 'running' && run.started_at) {
    return <Clock start={Date.parse(run.started_at)} />;
  }
  return run.duration_ms === null ? null : <span>{formatDuration(run.duration_ms)}</span>;
}

function Clock({ start }: { start: number }): React.ReactElement {
  const elapsed = useServices().agent.client.now() - start;
  const visible = React.useContext(VisibleContext);
  const [, tick] = React.useReducer((count: number) => count + 1, 0);
  React.useEffect(() => {
    // Render again when the next whole second has elapsed.
    const timer = visible ? setTimeout(tick, 1000 - (elapsed % 1000)) : undefined;
    return () => clearTimeout(timer);
  });
  return <span role="timer">{formatClock(elapsed)}</span>;
}

/** Cancels a run. It is shown only until the run ends. */
export function CancelButton({ run }: IProps): React.ReactElement | null {
  const { commands, trans } = useServices();
  const [pending, setPending] = React.useState(false);
  const cancel = (event: React.MouseEvent) => {
    focusContainer(event.currentTarget);
    setPending(true);
    void commands
      .execute(CommandIDs.cancelRun, { runId: run.run_id })
      .finally(() => setPending(false));
  };
  return run.terminal ? null : (
    <TextButton disabled={pending} onClick={cancel}>
      {pending ? trans.__('Cancelling…') : trans.__('Cancel')}
    </TextButton>
  );
}
