import type { IRun } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { CommandIDs } from '../constants';
import { ChangedFile } from './changedfile';
import { FileDiff } from './filediff';
import { keyOf } from './labels';

const MAX_SHOWN = 5;

/** The files that a run changed, in its cell. Each leads to its diff, and an edit shows its own. */
export function RunChanges({ run }: { run: IRun }): React.ReactNode {
  const { session_id: sessionId, run_id: runId, changes, change_count: count } = run;
  const { commands, trans } = useServices();
  const review = (file?: object) =>
    void commands.execute(CommandIDs.showChanges, { sessionId, runId, ...file });
  const [first] = changes;
  if (!first) {
    return run.file_action && run.terminal ? (
      <p className="jp-ExecAgent-detail">{trans.__('No file was changed.')}</p>
    ) : null;
  }
  return (
    <div className="jp-ExecAgent-runChanges">
      <ul aria-label={trans.__('Changed files')}>
        {changes.slice(0, MAX_SHOWN).map(change => (
          <li key={keyOf(change)}>
            <button
              className="jp-ExecAgent-change"
              onClick={() => review({ root: change.root, path: change.path })}
            >
              <ChangedFile change={change} />
            </button>
          </li>
        ))}
      </ul>
      {count > MAX_SHOWN && (
        <TextButton onClick={() => review()}>
          {trans.__('Review all %1 files', count.toLocaleString())}
        </TextButton>
      )}
      {run.file_action === 'edit' && (
        <FileDiff sessionId={sessionId} runId={runId} root={first.root} path={first.path} />
      )}
    </div>
  );
}
