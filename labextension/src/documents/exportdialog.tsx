import type { ExportFormat, ExportView } from '@jupyter-exec-agent/wire';
import { Dialog, showDialog } from '@jupyterlab/apputils';
import type { TranslationBundle } from '@jupyterlab/translation';
import { ReactWidget } from '@jupyterlab/ui-components';
import * as React from 'react';

interface IExportOptions {
  view: ExportView;
  format: ExportFormat;
}

/** Ask what to export. Null if the person cancels. */
export async function showExportDialog(
  name: string,
  trans: TranslationBundle
): Promise<IExportOptions | null> {
  const { value } = await showDialog<IExportOptions>({
    title: trans.__('Export %1', name),
    body: new ExportForm(trans),
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: trans.__('Export') })]
  });
  return value;
}

class ExportForm extends ReactWidget implements Dialog.IBodyWidget<IExportOptions> {
  constructor(private readonly _trans: TranslationBundle) {
    super();
    this.addClass('jp-ExecAgent-export');
  }

  getValue(): IExportOptions {
    return this._options;
  }

  protected render(): React.ReactElement {
    const trans = this._trans;
    return (
      <>
        {this._renderRadioGroup('view', trans.__('Content'), {
          audit: trans.__('Audit: every run, as it happened'),
          clean: trans.__('Clean: the runs that succeeded, ready to run again')
        })}
        {this._renderRadioGroup('format', trans.__('Format'), {
          ipynb: trans.__('Notebook (.ipynb)'),
          html: trans.__('Web page (.html)'),
          py: trans.__('Script (.py)'),
          zip: trans.__('Archive with attachments and logs (.zip)')
        })}
      </>
    );
  }

  private _renderRadioGroup<K extends keyof IExportOptions>(
    key: K,
    legend: string,
    labels: Record<IExportOptions[K], string>
  ): React.ReactElement {
    return (
      <fieldset>
        <legend>{legend}</legend>
        {Object.entries<string>(labels).map(([value, label]) => (
          <label key={value}>
            <input
              type="radio"
              name={key}
              defaultChecked={value === this._options[key]}
              onChange={() => (this._options[key] = value as IExportOptions[K])}
            />
            {label}
          </label>
        ))}
      </fieldset>
    );
  }

  private readonly _options: IExportOptions = { view: 'audit', format: 'ipynb' };
}
