import * as React from 'react';
import { statusIcons } from '../icons';
import type { RunStatus } from '../wire';

/** An outcome in one line, with the icon that a run would have. */
export function Verdict({
  status,
  children
}: {
  status: RunStatus;
  children: string;
}): React.ReactElement {
  const icon = statusIcons[status];
  return (
    <p className="jp-ExecAgent-verdict" role="status">
      <span className="jp-ExecAgent-status" data-status={status} aria-hidden>
        <icon.react tag={null} />
      </span>
      {children}
    </p>
  );
}
