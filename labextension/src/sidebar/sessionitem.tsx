import type { ISession } from '@jupyter-exec-agent/wire';
import {
  caretDownIcon,
  caretRightIcon,
  ellipsesIcon,
  launchIcon,
  MenuSvg
} from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import * as React from 'react';
import { IconButton, TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { ForkOrigin } from '../components/forkorigin';
import { SessionDetails, StartingReason, StatedState } from '../components/sessiondetails';
import { SessionTask } from '../components/task';
import { When } from '../components/when';
import { CommandIDs } from '../constants';
import { sessionTitle } from '../labels';
import { isActive } from '../models/sessions';
import { RunList } from './runlist';

interface IProps {
  session: ISession;
  expanded: boolean;
  /** Undefined unless the person is selecting sessions. */
  selected?: boolean;
  runsPerPage: number;
}

/** A session's row in the sidebar. Expanded, it shows the session's task and runs. */
export const SessionItem = React.memo(function SessionItem(props: IProps) {
  const { session, expanded, selected, runsPerPage } = props;
  const { agent, commands, trans } = useServices();
  const sessionId = session.session_id;
  const title = sessionTitle(session);
  const caret = expanded ? caretDownIcon : caretRightIcon;
  const openView = () => void commands.execute(CommandIDs.openSession, { sessionId });
  const lines = (
    <span className="jp-ExecAgent-lines">
      <span className="jp-ExecAgent-title" title={title}>
        {title}
      </span>
      {isActive(session) ? (
        <>
          <SessionDetails session={session} />
          <StartingReason session={session} />
          <StatedState session={session} />
        </>
      ) : (
        <span className="jp-ExecAgent-facts">
          <When time={session.last_activity} />
          <span>{trans._n('%1 run', '%1 runs', session.run_count)}</span>
          <span>{session.language}</span>
        </span>
      )}
    </span>
  );
  if (selected !== undefined) {
    return (
      <li className="jp-ExecAgent-session" aria-label={title}>
        <div className="jp-ExecAgent-row">
          <label className="jp-ExecAgent-rowButton">
            <input
              type="checkbox"
              checked={selected}
              onChange={() => agent.sessions.setSelected([sessionId], !selected)}
            />
            {lines}
          </label>
        </div>
      </li>
    );
  }
  return (
    <li className="jp-ExecAgent-session" aria-label={title}>
      <div className="jp-ExecAgent-row">
        <button
          className="jp-ExecAgent-rowButton"
          aria-expanded={expanded}
          onClick={() => agent.sessions.setExpanded(sessionId, !expanded)}
        >
          <caret.react tag="span" className="jp-ExecAgent-caret" />
          {lines}
        </button>
        <span className="jp-ExecAgent-sessionActions">
          <IconButton icon={launchIcon} label={trans.__('Open session view')} onClick={openView} />
          <IconButton
            icon={ellipsesIcon}
            label={trans.__('Session actions')}
            aria-haspopup="menu"
            onClick={event => openMenu(commands, sessionId, event.currentTarget)}
          />
        </span>
      </div>
      {session.fork_of && <ForkOrigin parentId={session.fork_of} />}
      {session.mail_count > 0 && (
        <p className="jp-ExecAgent-mailCount">
          <TextButton onClick={openView}>
            {trans._n('%1 message', '%1 messages', session.mail_count)}
          </TextButton>
        </p>
      )}
      {expanded && (
        // A list that the person is using must not collapse when another session becomes active.
        <div onFocus={() => agent.sessions.setExpanded(sessionId, true)}>
          <SessionTask session={session} />
          <RunList sessionId={sessionId} pageSize={runsPerPage} />
        </div>
      )}
    </li>
  );
});

function openMenu(commands: CommandRegistry, sessionId: string, button: HTMLElement): void {
  const menu = new MenuSvg({ commands });
  const groups = [
    [
      CommandIDs.openSession,
      CommandIDs.showChanges,
      CommandIDs.openNotebook,
      CommandIDs.openConsole
    ],
    [CommandIDs.openReport, CommandIDs.continueInNotebook, CommandIDs.exportSession],
    [CommandIDs.forkSession, CommandIDs.verifySession, CommandIDs.replaySession],
    [CommandIDs.cancelRun, CommandIDs.closeSession, CommandIDs.deleteSession]
  ];
  for (const group of groups) {
    group.forEach(command => menu.addItem({ command, args: { sessionId } }));
    menu.addItem({ type: 'separator' });
  }
  menu.aboutToClose.connect(() => {
    button.focus();
    // Dispose of it later, because the menu runs the chosen command after it has closed.
    setTimeout(() => menu.dispose());
  });
  const { left, bottom } = button.getBoundingClientRect();
  menu.open(left, bottom);
}
