import type { IStatus } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { useServices } from '../components/context';
import { LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import { CancelButton, Duration, RunTitle, StatusIcon } from '../components/rundetails';
import { CommandIDs } from '../constants';
import { sessionTitle } from '../labels';
import { statusModel } from '../models/queries';

/** The jobs that are queued or running in any session, with their progress. */
export function Jobs(): React.ReactElement {
  const { agent, trans } = useServices();
  const jobs = useLiveModel(agent.jobs);
  return (
    <>
      <LoadError model={jobs} />
      {jobs.active.length > 0 && (
        <ul className="jp-ExecAgent-jobs" aria-label={trans.__('Jobs')}>
          {jobs.active.map(job => (
            <Job key={job.run_id} listed={job} />
          ))}
        </ul>
      )}
    </>
  );
}

function Job({ listed }: { listed: IStatus }): React.ReactElement {
  const { agent, commands, trans } = useServices();
  const { session_id: sessionId, run_id: runId } = listed;
  // The list of jobs ignores output, so each job watches its own status for its last line.
  const status = useLiveModel(React.useMemo(() => statusModel(agent, runId), [agent, runId]));
  const job = status.value ?? listed;
  const session = agent.sessions.get(sessionId);
  const percent = job.progress;
  return (
    <li className="jp-ExecAgent-job">
      <div className="jp-ExecAgent-row">
        <button
          className="jp-ExecAgent-rowButton"
          onClick={() => void commands.execute(CommandIDs.openSession, { sessionId, runId })}
        >
          <StatusIcon run={job} />
          <span className="jp-ExecAgent-lines">
            <RunTitle run={job} />
            <span className="jp-ExecAgent-facts">
              <Duration run={job} />
              {session && <span>{trans.__('Job in %1', sessionTitle(session))}</span>}
            </span>
          </span>
        </button>
        <CancelButton run={job} />
      </div>
      {percent !== null && <progress aria-label={trans.__('Progress')} max={100} value={percent} />}
      {job.last_line && (
        <samp className="jp-ExecAgent-detail" title={job.last_line}>
          {job.last_line}
        </samp>
      )}
    </li>
  );
}
