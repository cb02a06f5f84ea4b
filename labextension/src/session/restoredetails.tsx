/** What a restore brought back, and what it could not. */

import type { IMissingVariable, IRun, IRunOutputs } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { useServices } from '../components/context';
import { RunLink } from '../components/runlink';
import { Sentence } from '../components/sentence';

/** Stands in a restore's cell where a run has its code. */
export function RestoreDetails(props: {
  run: IRun;
  restored: IRunOutputs['restored'];
}): React.ReactElement {
  const { run, restored } = props;
  const { trans } = useServices();
  const otherwise = run.terminal
    ? trans.__('The variables were not restored.')
    : trans.__('Restoring the variables…');
  return (
    <div className="jp-ExecAgent-restore">
      {restored?.from_notebook ? (
        <p>
          {trans.__(
            'Copied from the kernel of %1: %2',
            restored.from_notebook,
            restored.names.join(', ')
          )}
        </p>
      ) : (
        <p>{restored ? <RestoredState afterRunId={restored.after_run_id} /> : otherwise}</p>
      )}
      {restored && restored.missing.length > 0 && (
        <div className="jp-ExecAgent-notice" role="note">
          {trans.__('Not restored:')}
          <MissingVariables missing={restored.missing} />
        </div>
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
