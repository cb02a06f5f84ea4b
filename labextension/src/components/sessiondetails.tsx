/** The parts of a session's heading that the sidebar and the session view share. */

import type { ISession } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { isolationLabel, stateLabel } from '../labels';
import { useServices } from './context';

/** A session's state, language and sandbox, on one line. */
export function SessionDetails({ session }: { session: ISession }): React.ReactElement {
  const { trans } = useServices();
  const { state, language, isolation } = session;
  return (
    <span className="jp-ExecAgent-facts">
      <span className="jp-ExecAgent-state" data-state={state}>
        {stateLabel(state, trans)}
      </span>
      <span>{language}</span>
      {session.project && <span title={session.interpreter ?? ''}>{trans.__('project')}</span>}
      <span
        className="jp-ExecAgent-isolation"
        data-backend={isolation.backend}
        title={isolation.description}
      >
        {isolationLabel(isolation, trans)}
      </span>
    </span>
  );
}

/** What the agent says that it is doing. Nothing checks it, so it is shown as a quotation. */
export function StatedState({ session }: { session: ISession }): React.ReactElement | null {
  const { stated_state: state } = session;
  return state ? (
    <q className="jp-ExecAgent-detail" title={state}>
      {state}
    </q>
  ) : null;
}

/** Why a session has no kernel yet, as when it waits in a scheduler's queue. */
export function StartingReason({ session }: { session: ISession }): React.ReactElement | null {
  const reason = session.state === 'starting' && session.state_reason;
  return reason ? (
    <span className="jp-ExecAgent-detail" title={reason}>
      {reason}
    </span>
  ) : null;
}
