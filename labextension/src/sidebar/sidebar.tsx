import { FilterBox } from '@jupyterlab/ui-components';
import * as React from 'react';
import { PagingButton, TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { ConnectionBanner, LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import { CommandIDs } from '../constants';
import { infoModel } from '../models/queries';
import { Jobs } from './jobs';
import { SessionItem } from './sessionitem';
import { Welcome } from './welcome';

/** The content of the `SidebarWidget`: the jobs and sessions, or a welcome if there are none. */
export function Sidebar({ runsPerPage }: { runsPerPage: number }): React.ReactElement {
  const { agent, commands, trans } = useServices();
  const sessions = useLiveModel(agent.sessions);
  const info = useLiveModel(React.useMemo(() => infoModel(agent), [agent])).value;
  return (
    <>
      <header>
        <h2 className="jp-ExecAgent-heading">{trans.__('Agent Sessions')}</h2>
        {info?.enabled && info.agent_model && (
          <TextButton onClick={() => void commands.execute(CommandIDs.startTask)}>
            {trans.__('New task')}
          </TextButton>
        )}
      </header>
      <ConnectionBanner />
      <LoadError model={sessions} />
      {sessions.isEmpty ? (
        sessions.isLoaded && <Welcome info={info} />
      ) : (
        <>
          <Filter />
          <div className="jp-ExecAgent-scroller" onKeyDown={moveBetweenRows}>
            <Jobs />
            <SessionList runsPerPage={runsPerPage} />
          </div>
        </>
      )}
    </>
  );
}

function Filter(): React.ReactElement {
  const { agent, trans } = useServices();
  const update = React.useCallback(
    (_: unknown, query = '') => agent.sessions.setFilter(query),
    [agent]
  );
  return (
    <div className="jp-ExecAgent-filter">
      <FilterBox placeholder={trans.__('Filter sessions')} updateFilter={update} />
    </div>
  );
}

function SessionList({ runsPerPage }: { runsPerPage: number }): React.ReactElement {
  const { agent, trans } = useServices();
  const { sessions } = agent;
  const { shown } = sessions;
  return (
    <>
      <ul aria-label={trans.__('Sessions')}>
        {shown.map(session => (
          <SessionItem
            key={session.session_id}
            session={session}
            expanded={sessions.isExpanded(session.session_id)}
            runsPerPage={runsPerPage}
          />
        ))}
      </ul>
      {shown.length === 0 && (
        <p className="jp-ExecAgent-placeholder">{trans.__('No session matches.')}</p>
      )}
      {sessions.hasMore && (
        <PagingButton onClick={() => sessions.showMore()}>
          {trans.__('Show more sessions')}
        </PagingButton>
      )}
    </>
  );
}

/** Tab stops at every button. The arrow keys go straight from row to row. */
function moveBetweenRows(event: React.KeyboardEvent<HTMLElement>): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    const rows = [...event.currentTarget.querySelectorAll<HTMLElement>('.jp-ExecAgent-rowButton')];
    const index = rows.findIndex(row => row.parentElement?.contains(document.activeElement));
    if (index >= 0) {
      rows[index + step]?.focus();
      event.preventDefault();
    }
  }
}
