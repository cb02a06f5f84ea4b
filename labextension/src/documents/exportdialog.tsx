import type { ExportFormat, ExportView } from '@jupyter-exec-agent/wire';
import { Dialog, showDialog } from '@jupyterlab/apputils';
import type { TranslationBundle } from '@jupyterlab/translation';
import { ReactWidget } from '@jupyterlab/ui-components';
import * as React from 'react';

interface IChoice {
  view: ExportView;
  format: ExportFormat;
}

/** Ask what to export. Null if the person cancels. */
export async function askForExport(
  name: string,
  trans: TranslationBundle
): Promise<IChoice | null> {
  const { value } = await showDialog<IChoice>({
    title: trans.__('Export %1', name),
    body: new ExportForm(trans),
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: trans.__('Export') })]
  });
  return value;
}

class ExportForm extends ReactWidget implements Dialog.IBodyWidget<IChoice> {
  constructor(private readonly _trans: TranslationBundle) {
    super();
    this.addClass('jp-ExecAgent-export');
  }

  getValue(): IChoice {
    return this._choice;
  }

  protected render(): React.ReactElement {
    const trans = this._trans;
    return (
      <>
        {this._radios('view', trans.__('Content'), {
          audit: trans.__('Audit: every run, as it happened'),
          clean: trans.__('Clean: the runs that succeeded, ready to run again')
        })}
        {this._radios('format', trans.__('Format'), {
          ipynb: trans.__('Notebook (.ipynb)'),
          html: trans.__('Web page (.html)'),
          py: trans.__('Script (.py)'),
          zip: trans.__('Archive with attachments and logs (.zip)')
        })}
      </>
    );
  }

  private _radios<K extends keyof IChoice>(
    key: K,
    legend: string,
    labels: Record<IChoice[K], string>
  ): React.ReactElement {
    return (
      <fieldset>
        <legend>{legend}</legend>
        {Object.entries<string>(labels).map(([value, label]) => (
          <label key={value}>
            <input
              type="radio"
              name={key}
              defaultChecked={value === this._choice[key]}
              onChange={() => (this._choice[key] = value as IChoice[K])}
            />
            {label}
          </label>
        ))}
      </fieldset>
    );
  }

  private readonly _choice: IChoice = { view: 'audit', format: 'ipynb' };
}
