/** The parts of a run's heading that the sidebar and the timeline share. */

import type { IStatus } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { CommandIDs } from '../constants';
import { statusIcons } from '../icons';
import { formatClock, formatDuration, runTitle, statusLabel } from '../labels';
import { TextButton } from './buttons';
import { useServices, VisibleContext } from './context';

interface IProps {
  run: IStatus;
}

/** The icon of a run's status. */
export function StatusIcon({ run: { status } }: IProps): React.ReactElement {
  const label = statusLabel(status, useServices().trans);
  const icon = statusIcons[status];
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
  return (
    <span
      className={`jp-ExecAgent-title ${run.description ? 'jp-mod-description' : 'jp-mod-code'}`}
      title={title}
    >
      {title}
    </span>
  );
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
    // This button is about to disappear, so move the keyboard focus to its container.
    event.currentTarget.closest<HTMLElement>('[tabindex]')?.focus({ preventScroll: true });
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
