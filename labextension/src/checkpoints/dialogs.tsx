/** The dialogs that come before a restore or a deletion, and after a refusal. */

import type { ICheckpoint } from '@jupyter-exec-agent/wire';
import { Dialog, showDialog } from '@jupyterlab/apputils';
import type { TranslationBundle } from '@jupyterlab/translation';
import * as React from 'react';
import { confirm } from '../confirm';

/** Null if the person says no. With `offersFiles`, they can choose to revert the files too. */
export async function confirmRestore(
  title: string,
  label: string,
  change: string,
  trans: TranslationBundle,
  offersFiles = true
): Promise<{ files: boolean } | null> {
  const { button, isChecked } = await showDialog({
    title,
    body: (
      <div className="jp-ExecAgent-dialog">
        <p>{change}</p>
        {!offersFiles && <p>{trans.__('Files stay as they are now.')}</p>}
        <p>{trans.__('Every run stays in the record. The agent is told with its next run.')}</p>
      </div>
    ),
    checkbox: offersFiles ? { label: trans.__('Also revert their files') } : null,
    buttons: [Dialog.cancelButton(), Dialog.warnButton({ label })],
    // Enter must not destroy anything.
    defaultButton: 0
  });
  return button.accept ? { files: isChecked === true } : null;
}

export function confirmDeleteCheckpoint(
  { name }: ICheckpoint,
  trans: TranslationBundle
): Promise<boolean> {
  return confirm(
    name ? trans.__('Delete the checkpoint “%1”?', name) : trans.__('Delete this checkpoint?'),
    trans.__('Delete Checkpoint'),
    <>
      <p>{trans.__('It can then be neither restored nor forked. This cannot be undone.')}</p>
      <p>{trans.__('The session’s present variables and its forks do not change.')}</p>
    </>
  );
}

/** Say that a state was not saved. True if the person takes the one after `nearestRun` instead. */
export function offerNearest(
  cause: string | null,
  nearestRun: string | null,
  trans: TranslationBundle
): Promise<boolean> {
  return offer(
    trans.__('Those variables were not saved'),
    [
      cause ??
        trans.__(
          'Variables are saved when there is a pause between runs, and old checkpoints make room for new ones.'
        ),
      nearestRun === null
        ? trans.__('There is no earlier checkpoint either. Nothing has changed.')
        : trans.__(
            'The nearest checkpoint is from after “%1”. It lacks what later runs did to the variables.',
            nearestRun
          )
    ],
    nearestRun === null ? null : trans.__('Use That Checkpoint'),
    trans
  );
}

/** True if the person wants the variables that do not need the package that has changed. */
export function offerPartial(reason: string, trans: TranslationBundle): Promise<boolean> {
  return offer(
    trans.__('A package has changed'),
    [reason, trans.__('The variables that do not need it can still be brought back.')],
    trans.__('Bring Back the Others'),
    trans
  );
}

async function offer(
  title: string,
  paragraphs: string[],
  label: string | null,
  trans: TranslationBundle
): Promise<boolean> {
  const { button } = await showDialog({
    title,
    body: (
      <div className="jp-ExecAgent-dialog">
        {paragraphs.map((text, index) => (
          <p key={index}>{text}</p>
        ))}
      </div>
    ),
    buttons: label
      ? [Dialog.cancelButton(), Dialog.okButton({ label })]
      : [Dialog.cancelButton({ label: trans.__('Close') })],
    defaultButton: 0
  });
  return button.accept;
}
