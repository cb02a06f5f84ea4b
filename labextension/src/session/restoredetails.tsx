/** What a restore brought back, and what it could not. */

import type { IMissingVariable, IRun } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { restoredState, withoutRunIds } from '../checkpoints/wording';
import { useServices } from '../components/context';
import { RunLink } from '../components/runlink';
import { Sentence } from '../components/sentence';

/** Stands in a restore's cell where a run has its code. */
export function RestoreDetails({ run, code }: { run: IRun; code: string }): React.ReactElement {
  const { trans } = useServices();
  const state = restoredState(code);
  const missing = run.notices.find(notice => notice.code === 'not_restored');
  return (
    <div className="jp-ExecAgent-restore">
      <p>
        {run.status === 'completed' &&
          (state ? <RestoredState {...state} /> : trans.__('The variables were restored.'))}
        {!run.terminal && trans.__('Restoring the variables…')}
        {run.terminal && run.status !== 'completed' && trans.__('The variables were not restored.')}
      </p>
      {missing && (
        <p className="jp-ExecAgent-notice" role="note">
          {withoutRunIds(missing.message)}
        </p>
      )}
    </div>
  );
}

/** A sentence on which state came back. Without a run, it is that of a new kernel. */
export function RestoredState({ afterRunId }: { afterRunId: string | null }): React.ReactNode {
  const { trans } = useServices();
  return afterRunId ? (
    <Sentence text={trans.__('The variables were set to how they were after %1.', '%1')}>
      <RunLink runId={afterRunId} />
    </Sentence>
  ) : (
    trans.__('The variables were cleared, as in a new kernel.')
  );
}

/** The variables that could not be saved or loaded, each with the reason. */
export function MissingVariables({ missing }: { missing: IMissingVariable[] }): React.ReactElement {
  const { trans } = useServices();
  return (
    <ul className="jp-ExecAgent-missing" aria-label={trans.__('Missing variables')}>
      {missing.map(({ name, reason, kept }) => (
        <li key={name}>
          <code>{name}</code> {kept && <strong>{trans.__('was left as it is now')}</strong>}
          <div>{reason}</div>
        </li>
      ))}
    </ul>
  );
}
