import { Dialog, showDialog } from '@jupyterlab/apputils';
import type { TranslationBundle } from '@jupyterlab/translation';
import { ReactWidget } from '@jupyterlab/ui-components';
import * as React from 'react';

/** What the person has typed into the dialog for a new task. */
export interface ITaskDraft {
  task: string;
  tests: string;
}

/** Let the person edit the draft in place. False if they cancel. */
export async function showTaskDialog(
  draft: ITaskDraft,
  model: string,
  trans: TranslationBundle
): Promise<boolean> {
  let accepted = await ask(draft, model, trans, false);
  while (accepted && !draft.task.trim()) {
    accepted = await ask(draft, model, trans, true);
  }
  return accepted;
}

async function ask(
  draft: ITaskDraft,
  model: string,
  trans: TranslationBundle,
  wasEmpty: boolean
): Promise<boolean> {
  const field = (name: keyof ITaskDraft) => ({
    name,
    rows: 5,
    defaultValue: draft[name],
    onChange: (event: React.ChangeEvent<HTMLTextAreaElement>) => (draft[name] = event.target.value)
  });
  const body = ReactWidget.create(
    <div className="jp-ExecAgent-taskForm">
      {wasEmpty && (
        <p className="jp-ExecAgent-notice" role="alert">
          {trans.__('Describe the task first.')}
        </p>
      )}
      <label>
        {trans.__('What should %1 write and test?', model)}
        <textarea {...field('task')} />
      </label>
      <label>
        {trans.__('Your own tests, which it cannot change (optional)')}
        <textarea {...field('tests')} spellCheck={false} placeholder="assert add(1, 2) == 3" />
      </label>
    </div>
  );
  const { button } = await showDialog({
    title: trans.__('New task'),
    body,
    focusNodeSelector: 'textarea',
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: trans.__('Start') })]
  });
  return button.accept;
}
