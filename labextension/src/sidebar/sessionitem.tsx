import {
  caretDownIcon,
  caretRightIcon,
  ellipsesIcon,
  launchIcon,
  MenuSvg
} from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import * as React from 'react';
import { IconButton } from '../components/buttons';
import { useServices } from '../components/context';
import { SessionFacts } from '../components/sessionfacts';
import { sessionTitle } from '../labels';
import { CommandIDs } from '../tokens';
import type { ISession } from '../wire';
import { RunList } from './runlist';

interface IProps {
  session: ISession;
  expanded: boolean;
  runsPerPage: number;
}

export const SessionItem = React.memo(function SessionItem(props: IProps) {
  const { session, expanded, runsPerPage } = props;
  const { agent, commands, trans } = useServices();
  const sessionId = session.session_id;
  const title = sessionTitle(session);
  const caret = expanded ? caretDownIcon : caretRightIcon;
  return (
    <li className="jp-ExecAgent-session" aria-label={title}>
      <div className="jp-ExecAgent-row">
        <button
          className="jp-ExecAgent-rowButton"
          aria-expanded={expanded}
          onClick={() => agent.sessions.setExpanded(sessionId, !expanded)}
        >
          <caret.react tag="span" className="jp-ExecAgent-caret" />
          <span className="jp-ExecAgent-lines">
            <span className="jp-ExecAgent-title" title={title}>
              {title}
            </span>
            <SessionFacts session={session} />
          </span>
        </button>
        <span className="jp-ExecAgent-sessionActions">
          <IconButton
            icon={launchIcon}
            label={trans.__('Open session view')}
            onClick={() => void commands.execute(CommandIDs.openSession, { sessionId })}
          />
          <IconButton
            icon={ellipsesIcon}
            label={trans.__('Session actions')}
            aria-haspopup="menu"
            onClick={event => openMenu(commands, sessionId, event.currentTarget)}
          />
        </span>
      </div>
      {expanded && (
        // A list that the person is using must not fold when another session becomes active.
        <div onFocus={() => agent.sessions.setExpanded(sessionId, true)}>
          <RunList sessionId={sessionId} pageSize={runsPerPage} />
        </div>
      )}
    </li>
  );
});

function openMenu(commands: CommandRegistry, sessionId: string, button: HTMLElement): void {
  const menu = new MenuSvg({ commands });
  const groups = [
    [CommandIDs.openSession, CommandIDs.openNotebook, CommandIDs.openConsole],
    [CommandIDs.continueInNotebook, CommandIDs.exportSession],
    [CommandIDs.cancelRun, CommandIDs.closeSession]
  ];
  for (const group of groups) {
    group.forEach(command => menu.addItem({ command, args: { sessionId } }));
    menu.addItem({ type: 'separator' });
  }
  menu.aboutToClose.connect(() => {
    button.focus();
    // The menu runs the chosen command after it has closed.
    setTimeout(() => menu.dispose());
  });
  const { left, bottom } = button.getBoundingClientRect();
  menu.open(left, bottom);
}
