import { lockIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import { IconButton, TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { ConnectionBanner, LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import { CommandIDs } from '../constants';
import { infoModel } from '../models/queries';
import { isForRunsOnly, isSearching, NO_SEARCH } from '../search';
import { Attention } from './attention';
import { Jobs } from './jobs';
import { FoundRuns, SearchForm } from './search';
import { SelectionBar, SessionList } from './sessionlist';
import { Welcome } from './welcome';

const ROW_BUTTON = '.jp-ExecAgent-rowButton';

/** The content of the `SidebarWidget`: the sessions and their news, or a welcome if there are none. */
export function Sidebar({ runsPerPage }: { runsPerPage: number }): React.ReactElement {
  const { agent, commands, trans } = useServices();
  const sessions = useLiveModel(agent.sessions);
  const info = useLiveModel(React.useMemo(() => infoModel(agent), [agent])).value;
  const isSelecting = sessions.selection !== null;
  return (
    <>
      <header>
        <h2 className="jp-ExecAgent-heading">{trans.__('Agent Sessions')}</h2>
        {info?.enabled && info.agent_model && (
          <TextButton onClick={() => void commands.execute(CommandIDs.startTask)}>
            {trans.__('New task')}
          </TextButton>
        )}
        <IconButton
          icon={lockIcon}
          label={trans.__('Access')}
          onClick={() => void commands.execute(CommandIDs.showAccess)}
        />
      </header>
      <ConnectionBanner />
      <LoadError model={sessions} />
      {sessions.isEmpty ? (
        sessions.isLoaded && <Welcome info={info} />
      ) : (
        <>
          <Lists runsPerPage={runsPerPage} />
          <SelectionBar />
          <footer>
            <TextButton onClick={() => void commands.execute(CommandIDs.connectAgent)}>
              {trans.__('Connect an agent')}
            </TextButton>
            <TextButton onClick={() => sessions.setSelecting(!isSelecting)}>
              {isSelecting ? trans.__('Stop selecting') : trans.__('Select sessions')}
            </TextButton>
          </footer>
        </>
      )}
    </>
  );
}

function Lists({ runsPerPage }: { runsPerPage: number }): React.ReactElement {
  const { sessions } = useServices().agent;
  const [search, setSearch] = React.useState(NO_SEARCH);
  const scroller = React.useRef<HTMLDivElement>(null);
  React.useLayoutEffect(() => sessions.setFilter(search.words), [sessions, search.words]);
  const isSelecting = sessions.selection !== null;
  return (
    <>
      <SearchForm
        search={search}
        findsRuns={!isSelecting}
        onChange={setSearch}
        onGoToResults={() => scroller.current?.querySelector<HTMLElement>(ROW_BUTTON)?.focus()}
      />
      <div ref={scroller} className="jp-ExecAgent-scroller" onKeyDown={moveBetweenRows}>
        {!isSearching(search) && !isSelecting && (
          <>
            <Attention />
            <Jobs />
          </>
        )}
        {(isSelecting || !isForRunsOnly(search)) && <SessionList runsPerPage={runsPerPage} />}
        {isSearching(search) && !isSelecting && <FoundRuns search={search} />}
      </div>
    </>
  );
}

/** Tab stops at every button. The arrow keys go straight from row to row. */
function moveBetweenRows(event: React.KeyboardEvent<HTMLElement>): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    const rows = [...event.currentTarget.querySelectorAll<HTMLElement>(ROW_BUTTON)];
    const index = rows.findIndex(row => row.parentElement?.contains(document.activeElement));
    if (index >= 0) {
      rows[index + step]?.focus();
      event.preventDefault();
    }
  }
}
