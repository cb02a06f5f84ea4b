import * as React from 'react';
import { TextButton } from './buttons';

/** The link at the end of a list that goes on. */
export function More(props: { onClick: () => unknown; children: string }): React.ReactElement {
  return (
    <p className="jp-ExecAgent-more">
      <TextButton onClick={() => void props.onClick()}>{props.children}</TextButton>
    </p>
  );
}
