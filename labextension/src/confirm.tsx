import { Dialog, showDialog } from '@jupyterlab/apputils';
import * as React from 'react';

/** Ask before something that destroys or replaces. `label` is on the button that does it. */
export async function confirm(
  title: string,
  label: string,
  body: React.ReactElement
): Promise<boolean> {
  const { button } = await showDialog({
    title,
    body: <div className="jp-ExecAgent-dialog">{body}</div>,
    buttons: [Dialog.cancelButton(), Dialog.warnButton({ label })],
    // Enter must not destroy anything.
    defaultButton: 0
  });
  return button.accept;
}
