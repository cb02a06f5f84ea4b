import type { ICellMark } from '@jupyter-exec-agent/wire';
import { Dialog, showDialog } from '@jupyterlab/apputils';
import type { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import * as React from 'react';
import { type IServices, ServicesContext } from '../components/context';
import { withErrorDialog } from '../errordialog';
import { LanguagesContext } from '../session/code';
import { markLabel } from './marks';
import type { OpenNotebook } from './open';

const MergeView = React.lazy(async () => ({
  default: (await import('../changes/mergeview')).MergeView
}));

/** Show what an agent did to a cell, and keep or revert it. `fileName` chooses the colours. */
export async function reviewMark(
  mark: ICellMark,
  notebook: OpenNotebook,
  fileName: string,
  services: IServices,
  languages: IEditorLanguageRegistry
): Promise<void> {
  const { trans } = services;
  const keep = Dialog.okButton({ label: trans.__('Keep') });
  const keepAll = Dialog.okButton({ label: trans.__('Keep all %1', notebook.marks.length) });
  const revert = Dialog.warnButton({ label: trans.__('Revert') });
  const { button } = await showDialog({
    title: markLabel(mark, trans),
    body: (
      <div className="jp-ExecAgent-dialog jp-ExecAgent-cellReview">
        <ServicesContext.Provider value={services}>
          <LanguagesContext.Provider value={languages}>
            <React.Suspense>
              <MergeView path={fileName} before={mark.before} after={mark.after} />
            </React.Suspense>
          </LanguagesContext.Provider>
        </ServicesContext.Provider>
        {!mark.can_revert && (
          <p role="note">
            {trans.__('It cannot be reverted, as the cell has been changed since.')}
          </p>
        )}
      </div>
    ),
    buttons: [
      Dialog.cancelButton({ label: trans.__('Later') }),
      ...(mark.can_revert ? [revert] : []),
      ...(notebook.marks.length > 1 ? [keepAll] : []),
      keep
    ]
  });
  if (button.label === revert.label) {
    await withErrorDialog(trans.__('Could not revert the cell'), () => notebook.revert(mark));
  } else if (button.accept) {
    const marks = button.label === keep.label ? [mark] : notebook.marks;
    await withErrorDialog(trans.__('Could not remove the mark'), () => notebook.keep(marks));
  }
}
