import type { LabIcon } from '@jupyterlab/ui-components';
import * as React from 'react';

type ButtonProps = React.ButtonHTMLAttributes<HTMLButtonElement>;

/** Native buttons, because lists hold hundreds and Lab's toolbar buttons are web components. */
export function IconButton({
  icon,
  label,
  ...props
}: ButtonProps & { icon: LabIcon; label: string }): React.ReactElement {
  return (
    <button className="jp-ExecAgent-iconButton" title={label} aria-label={label} {...props}>
      <icon.react tag={null} />
    </button>
  );
}

export function TextButton(props: ButtonProps): React.ReactElement {
  return <button className="jp-ExecAgent-textButton" {...props} />;
}
