import * as React from 'react';
import { RunChanges } from '../changes/runchanges';
import { Attachments } from '../components/attachments';
import { TextButton } from '../components/buttons';
import { useServices, VisibleContext } from '../components/context';
import { LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import {
  Actor,
  CancelButton,
  Duration,
  RunTitle,
  StatusIcon,
  UndoneMark
} from '../components/rundetails';
import { When } from '../components/when';
import { runTitle, statusLabel } from '../labels';
import { runModel } from '../models/queries';
import { Code } from './code';
import { Log } from './log';
import { Notices } from './notices';
import { Html, Outputs } from './output';
import { RestoreDetails } from './restoredetails';
import { RunActions } from './runactions';
import { ToolCalls } from './toolcalls';

interface IProps extends React.ComponentProps<typeof RunActions> {
  /** Highlights it as the run that the person asked to see. */
  revealed: boolean;
}

/** One run in the timeline. */
export const RunCell = React.memo(function RunCell({ run, revealed, ...actions }: IProps) {
  const { trans } = useServices();
  const cell = React.useRef<HTMLElement>(null);
  const visible = React.useContext(VisibleContext);
  const near = useIsNearViewport(cell);
  const [logShown, setLogShown] = React.useState(false);
  return (
    <article
      ref={cell}
      className={`jp-ExecAgent-cell ${revealed ? 'jp-mod-revealed' : ''}`}
      data-run-id={run.run_id}
      data-status={run.status}
      data-undone={run.undone_by !== null}
      aria-label={runTitle(run, trans)}
    >
      <header tabIndex={-1}>
        <StatusIcon run={run} />
        <RunTitle run={run} />
        <span className="jp-ExecAgent-facts">
          <UndoneMark run={run} />
          <Actor run={run} />
          {run.background && <span>{trans.__('Job')}</span>}
          {run.status !== 'completed' && <span>{statusLabel(run.status, trans)}</span>}
          <Duration run={run} />
          <When time={run.created_at} />
        </span>
        <CancelButton run={run} />
        <RunActions run={run} {...actions} />
        {!run.is_restore && !run.file_action && (
          <TextButton aria-expanded={logShown} onClick={() => setLogShown(!logShown)}>
            {trans.__('Log')}
          </TextButton>
        )}
      </header>
      <VisibleContext.Provider value={visible && near}>
        {logShown && <Log runId={run.run_id} />}
        <RunBody runId={run.run_id} />
      </VisibleContext.Provider>
    </article>
  );
});

const RunBody = React.memo(function RunBody({ runId }: { runId: string }) {
  const { agent, trans } = useServices();
  const model = useLiveModel(React.useMemo(() => runModel(agent, runId), [agent, runId]));
  if (!model.value) {
    return model.error ? <LoadError model={model} /> : <div className="jp-ExecAgent-pending" />;
  }
  const { run, code, summary_html, outputs, views, attachments, restored } = model.value;
  return (
    <>
      {run.is_restore && <RestoreDetails run={run} restored={restored} />}
      {!run.is_restore && !run.file_action && <Code code={code} language={run.language} />}
      {summary_html && (
        <div className="jp-ExecAgent-runSummary">
          <Html html={summary_html} />
        </div>
      )}
      <Outputs outputs={outputs} views={views} />
      {run.tool_call_count > 0 && <ToolCalls run={run} />}
      {run.hosts.length > 0 && (
        <p className="jp-ExecAgent-facts jp-mod-wrap jp-ExecAgent-hosts">
          {trans.__('Reached %1', run.hosts.join(', '))}
        </p>
      )}
      <RunChanges run={run} />
      <Notices run={run} />
      <Attachments items={attachments} />
      <LoadError model={model} />
    </>
  );
});

/** Outputs can be large, so a cell reads them only when it is within a screen of the viewport. */
function useIsNearViewport(cell: React.RefObject<HTMLElement>): boolean {
  const [near, setNear] = React.useState(false);
  React.useEffect(() => {
    if (!cell.current) {
      return;
    }
    const observer = new IntersectionObserver(
      entries => setNear(entries.at(-1)?.isIntersecting ?? false),
      { root: cell.current.closest('.jp-ExecAgent-scroller'), rootMargin: '100% 0px' }
    );
    observer.observe(cell.current);
    return () => observer.disconnect();
  }, [cell]);
  return near;
}
