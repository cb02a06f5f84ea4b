import type { ISession } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { PagingButton, TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { CommandIDs } from '../constants';
import type { SessionGroup } from '../tokens';
import { SessionItem } from './sessionitem';

/** The sessions that pass the filter: the open ones, the stopped ones and the closed ones. */
export function SessionList({ runsPerPage }: { runsPerPage: number }): React.ReactElement {
  const { agent, trans } = useServices();
  const labels: [SessionGroup, string][] = [
    ['open', trans.__('Open sessions')],
    ['stopped', trans.__('Stopped sessions')],
    ['closed', trans.__('Closed sessions')]
  ];
  return (
    <>
      {labels.map(([group, label]) => (
        <Group key={group} group={group} label={label} runsPerPage={runsPerPage} />
      ))}
      {agent.sessions.hasUnread && (
        <PagingButton onClick={() => agent.sessions.showMore()}>
          {trans.__('Look among older sessions')}
        </PagingButton>
      )}
    </>
  );
}

function Group(props: {
  group: SessionGroup;
  label: string;
  runsPerPage: number;
}): React.ReactElement | null {
  const { group, label, runsPerPage } = props;
  const { agent, trans } = useServices();
  const { sessions } = agent;
  const { all, shown } = sessions.group(group);
  const { selection } = sessions;
  const isSelected = (session: ISession) => selection?.has(session.session_id);
  const ids = all.map(session => session.session_id);
  return all.length === 0 ? null : (
    <section>
      <header className="jp-ExecAgent-groupHeader">
        {selection && (
          <input
            type="checkbox"
            aria-label={trans.__('Select all: %1', label)}
            checked={all.every(isSelected)}
            onChange={event => sessions.setSelected(ids, event.target.checked)}
          />
        )}
        <h3>{`${label} (${all.length})`}</h3>
      </header>
      <ul aria-label={label}>
        {shown.map(session => (
          <SessionItem
            key={session.session_id}
            session={session}
            expanded={!selection && sessions.isExpanded(session.session_id)}
            selected={isSelected(session)}
            runsPerPage={runsPerPage}
          />
        ))}
      </ul>
      {shown.length < all.length && (
        <PagingButton onClick={() => sessions.showMore()}>
          {trans.__('Show more sessions')}
        </PagingButton>
      )}
    </section>
  );
}

/** The actions on the selected sessions. It is shown while the person selects. */
export function SelectionBar(): React.ReactElement | null {
  const { agent, commands, trans } = useServices();
  const { selection } = agent.sessions;
  if (!selection) {
    return null;
  }
  const sessionIds = [...selection];
  const canClose = sessionIds.some(id => agent.sessions.get(id)?.state !== 'closed');
  const execute = (command: string) => () => void commands.execute(command, { sessionIds });
  return (
    <div className="jp-ExecAgent-selectionBar">
      <span role="status">{trans.__('%1 selected', selection.size)}</span>
      <TextButton disabled={!canClose} onClick={execute(CommandIDs.closeSession)}>
        {trans.__('Close…')}
      </TextButton>
      <TextButton disabled={selection.size === 0} onClick={execute(CommandIDs.deleteSession)}>
        {trans.__('Delete…')}
      </TextButton>
    </div>
  );
}
