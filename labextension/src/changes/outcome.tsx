import type { IRestore } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { useServices } from '../components/context';
import { StatusLine } from '../components/statusline';
import { keyOf } from './labels';

/** How many files a restore put back, and why it left the others. */
export function RevertedFiles({ restore }: { restore: IRestore }): React.ReactElement {
  const { trans } = useServices();
  const { reverted = 0, conflict = 0, not_kept = 0 } = restore.file_counts ?? {};
  const leftCount = conflict + not_kept;
  const left = restore.files.filter(file => file.outcome !== 'reverted');
  return (
    <>
      {(reverted > 0 || leftCount === 0) && (
        <StatusLine status="completed">
          {trans._n('%1 file was reverted', '%1 files were reverted', reverted)}
        </StatusLine>
      )}
      {leftCount > 0 && (
        <>
          <StatusLine status="failed">
            {trans._n('%1 file was left as it is', '%1 files were left as they are', leftCount)}
          </StatusLine>
          <ul className="jp-ExecAgent-missing" aria-label={trans.__('Files that were left')}>
            {left.map(file => (
              <li key={keyOf(file)}>
                <code>{file.path}</code>
                <div>{file.reason}</div>
              </li>
            ))}
          </ul>
        </>
      )}
    </>
  );
}
