import type { IStatus } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { Attachments } from '../components/attachments';
import { PagingButton } from '../components/buttons';
import { useServices } from '../components/context';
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
import { CommandIDs } from '../constants';
import { statusLabel } from '../labels';
import { attachmentsModel } from '../models/queries';
import { RunsModel } from '../models/runs';

/** A session's runs in the sidebar, newest first, with their attachments. */
export function RunList(props: { sessionId: string; pageSize: number }): React.ReactElement {
  const { sessionId, pageSize } = props;
  const { agent, trans } = useServices();
  const runs = useLiveModel(
    React.useMemo(() => new RunsModel(agent, sessionId, pageSize), [agent, sessionId, pageSize])
  );
  const { shown } = runs;
  return (
    <div className="jp-ExecAgent-runs">
      <LoadError model={runs} />
      {runs.laterCount > 0 && (
        <PagingButton onClick={() => runs.follow()}>{trans.__('Back to the latest')}</PagingButton>
      )}
      <ul aria-label={trans.__('Runs')}>
        {shown.map(run => (
          <RunItem key={run.run_id} run={run} />
        ))}
      </ul>
      {runs.isLoaded && shown.length === 0 && (
        <p className="jp-ExecAgent-placeholder">{trans.__('No runs yet.')}</p>
      )}
      {runs.hasEarlier && (
        <PagingButton onClick={() => runs.showEarlier()}>
          {trans.__('Show earlier runs')}
        </PagingButton>
      )}
    </div>
  );
}

const RunItem = React.memo(function RunItem({ run }: { run: IStatus }) {
  const { commands, trans } = useServices();
  const args = { sessionId: run.session_id, runId: run.run_id };
  return (
    <li className="jp-ExecAgent-run" tabIndex={-1}>
      <div className="jp-ExecAgent-row">
        <button
          className="jp-ExecAgent-rowButton"
          onClick={() => void commands.execute(CommandIDs.openSession, args)}
        >
          <StatusIcon run={run} />
          <span className="jp-ExecAgent-lines">
            <RunTitle run={run} />
            <span className="jp-ExecAgent-facts jp-mod-wrap">
              <UndoneMark run={run} />
              <Actor run={run} />
              {run.status !== 'completed' && <span>{statusLabel(run.status, trans)}</span>}
              <Duration run={run} />
              <When time={run.created_at} />
            </span>
          </span>
        </button>
        {!run.background && <CancelButton run={run} />}
      </div>
      {run.attachment_count > 0 && <RunAttachments run={run} />}
    </li>
  );
});

function RunAttachments({ run }: { run: IStatus }): React.ReactElement {
  const { session_id: sessionId, run_id: runId } = run;
  const { agent, trans } = useServices();
  const model = useLiveModel(
    React.useMemo(() => attachmentsModel(agent, sessionId, runId), [agent, sessionId, runId])
  );
  return (
    <>
      <LoadError model={model} />
      <Attachments items={model.items} />
      {model.hasMore && (
        <PagingButton onClick={() => model.showMore()}>
          {trans.__('Show more of %1 attachments', run.attachment_count)}
        </PagingButton>
      )}
    </>
  );
}
