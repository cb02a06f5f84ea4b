/** The search form, and the runs that it finds. */

import type { IFoundRun } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { PagingButton } from '../components/buttons';
import { useServices } from '../components/context';
import { LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import { RunTitle, StatusIcon, UndoneMark } from '../components/rundetails';
import { When } from '../components/when';
import { CommandIDs } from '../constants';
import { runTitle } from '../labels';
import { foundRunsModel } from '../models/queries';
import { type ISearch, NO_SEARCH, toRunQuery } from '../search';

/** How long typing must pause before the server is asked. */
const TYPING_PAUSE_MS = 150;
const MAX_QUERY_LENGTH = 1000;

export function SearchForm(props: {
  search: ISearch;
  /** Whether it finds runs too. Only runs have a status and a date to filter by. */
  findsRuns: boolean;
  onChange: (search: ISearch) => void;
  onGoToResults: () => void;
}): React.ReactElement {
  const { search, findsRuns, onChange, onGoToResults } = props;
  const { trans } = useServices();
  const field = (name: keyof ISearch, label: string) => ({
    className: 'jp-ExecAgent-input',
    'aria-label': label,
    value: search[name],
    onChange: (event: React.ChangeEvent<HTMLInputElement | HTMLSelectElement>) =>
      onChange({ ...search, [name]: event.target.value })
  });
  const label = trans.__('Search sessions and runs');
  return (
    <div
      className="jp-ExecAgent-search"
      role="search"
      onKeyDown={event => event.key === 'Escape' && onChange(NO_SEARCH)}
    >
      <input
        {...field('words', label)}
        type="search"
        placeholder={label}
        maxLength={MAX_QUERY_LENGTH}
        onKeyDown={event => event.key === 'ArrowDown' && onGoToResults()}
      />
      <select {...field('status', trans.__('Status'))} hidden={!findsRuns}>
        <option value="">{trans.__('Any status')}</option>
        <option value="failed,timeout">{trans.__('Failed or timed out')}</option>
        <option value="completed">{trans.__('Completed')}</option>
        <option value="cancelled">{trans.__('Cancelled')}</option>
        <option value="queued,running">{trans.__('Queued or running')}</option>
      </select>
      <select {...field('period', trans.__('Date'))} hidden={!findsRuns}>
        <option value="any">{trans.__('Any day')}</option>
        <option value="today">{trans.__('Today')}</option>
        <option value="yesterday">{trans.__('Yesterday')}</option>
        <option value="week">{trans.__('Last 7 days')}</option>
        <option value="dates">{trans.__('Between…')}</option>
      </select>
      {findsRuns && search.period === 'dates' && (
        <>
          <input {...field('firstDay', trans.__('First day'))} type="date" max="9999-12-30" />
          <input {...field('lastDay', trans.__('Last day'))} type="date" max="9999-12-30" />
        </>
      )}
    </div>
  );
}

export function FoundRuns({ search }: { search: ISearch }): React.ReactElement {
  const { agent, trans } = useServices();
  const [asked, setAsked] = React.useState(search);
  React.useEffect(() => {
    const timer = setTimeout(() => setAsked(search), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [search]);
  const model = useLiveModel(
    React.useMemo(() => foundRunsModel(agent, toRunQuery(asked, new Date())), [agent, asked])
  );
  const { items, hasMore, isLoaded } = model;
  const count = hasMore
    ? trans.__('The latest %1 runs that match', items.length)
    : trans._n('%1 run matches', '%1 runs match', items.length);
  return (
    <section>
      <header className="jp-ExecAgent-groupHeader" role="status">
        <h3>{isLoaded ? count : trans.__('Searching…')}</h3>
      </header>
      <LoadError model={model} />
      <ul aria-label={trans.__('Matching runs')}>
        {items.map(run => (
          <FoundRun key={run.run_id} run={run} />
        ))}
      </ul>
      {hasMore && (
        <PagingButton onClick={() => model.showMore()}>{trans.__('Show more runs')}</PagingButton>
      )}
    </section>
  );
}

function FoundRun({ run }: { run: IFoundRun }): React.ReactElement {
  const { commands, trans } = useServices();
  const { session_id: sessionId, run_id: runId, matching_line: line } = run;
  return (
    <li className="jp-ExecAgent-row">
      <button
        className="jp-ExecAgent-rowButton"
        onClick={() => void commands.execute(CommandIDs.openSession, { sessionId, runId })}
      >
        <StatusIcon run={run} />
        <span className="jp-ExecAgent-lines">
          <RunTitle run={run} />
          {line && !run.is_restore && line !== runTitle(run, trans) && (
            <code className="jp-ExecAgent-detail" title={line}>
              {line}
            </code>
          )}
          <span className="jp-ExecAgent-facts">
            <UndoneMark run={run} />
            <When time={run.created_at} />
            <span>{run.session_name ?? sessionId}</span>
          </span>
        </span>
      </button>
    </li>
  );
}
