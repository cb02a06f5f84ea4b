/** Native buttons. Lists hold hundreds, and Lab's toolbar buttons are heavier web components. */

import type { LabIcon } from '@jupyterlab/ui-components';
import * as React from 'react';

type ButtonProps = React.ButtonHTMLAttributes<HTMLButtonElement>;

/** For a button that is about to disappear: move the keyboard focus to its container. */
export function focusContainer(button: Element): void {
  button.closest<HTMLElement>('[tabindex]')?.focus({ preventScroll: true });
}

/** A button that shows an icon. The label is its tooltip and its accessible name. */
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

/** A button that looks like a link. */
export function TextButton(props: ButtonProps): React.ReactElement {
  return <button className="jp-ExecAgent-textButton" {...props} />;
}

/** A link within a sentence. Its text is a user's, so it is cut to one line. */
export function LinkButton(props: ButtonProps & { children: string }): React.ReactElement {
  return <button className="jp-ExecAgent-linkButton" title={props.children} {...props} />;
}

/** The button at either end of a list that shows more of it. */
export function PagingButton(props: {
  onClick: () => unknown;
  children: string;
}): React.ReactElement {
  return (
    <p className="jp-ExecAgent-more">
      <TextButton onClick={() => void props.onClick()}>{props.children}</TextButton>
    </p>
  );
}
