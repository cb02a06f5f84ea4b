import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import type { INotebookContent } from '@jupyterlab/nbformat';
import { ITranslator, type TranslationBundle } from '@jupyterlab/translation';
import { downloadIcon, editIcon, notebookIcon, stopIcon } from '@jupyterlab/ui-components';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { saveUnderUniqueName } from '../documents/copy';
import { downloadBlob } from '../documents/download';
import { showExportDialog } from '../documents/exportdialog';
import { markOutputs } from '../documents/untrusted';
import { withErrorDialog } from '../errordialog';
import { isApiError } from '../errors';
import { reportIcon } from '../icons';
import { fileStem, sessionTitle } from '../labels';
import { IExecAgent, ISessionViews } from '../tokens';
import { describeArgs, stringArg } from './args';
import { addSessionCommand } from './sessioncommand';

/** The commands with which a person stops a run, and opens, copies or exports a session. */
export const actionsPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:actions',
  description: 'Adds the commands to cancel a run, and to open, copy or export a session.',
  autoStart: true,
  requires: [IExecAgent, ISessionViews, ITranslator],
  optional: [ICommandPalette],
  activate: (
    { commands, serviceManager },
    { client }: IExecAgent,
    views: ISessionViews,
    translator: ITranslator,
    palette: ICommandPalette | null
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    const category = trans.__('Agent Sessions');

    const context = { commands, client, views, palette, trans };

    commands.addCommand(CommandIDs.cancelRun, {
      label: trans.__('Cancel Run'),
      caption: trans.__('Interrupt the code that is running'),
      icon: args => (args.isPalette ? undefined : stopIcon),
      describedBy: describeArgs({ sessionId: 'string', runId: 'string' }),
      isEnabled: args => Boolean(args.runId ?? views.target(args)?.active_run_id),
      execute: args =>
        withErrorDialog(trans.__('The run was not cancelled'), async () => {
          // Cancel by id, so that a run that has started since the person looked is not hit.
          const id = stringArg(args, 'runId') ?? views.target(args)?.active_run_id;
          if (id) {
            await client.cancelRun(id);
          }
        })
    });
    palette?.addItem({ command: CommandIDs.cancelRun, category, args: { isPalette: true } });

    /** The server's hint is meant for an agent. */
    const explainEmptyReport = (error: unknown): never => {
      throw isApiError(error, 'invalid_argument')
        ? new Error(trans.__('There is no figure or summary yet. Ask the agent for a report.'))
        : error;
    };
    addSessionCommand(context, CommandIDs.openReport, {
      label: trans.__('Open Report'),
      caption: trans.__('Open the session’s findings and figures as one page, to send on'),
      icon: reportIcon,
      execute: async session => {
        const id = session.session_id;
        const { path } =
          (await client.latestReport(id)) ?? (await client.report(id).catch(explainEmptyReport));
        await commands.execute(CommandIDs.openAttachment, { path });
      }
    });

    addSessionCommand(context, CommandIDs.openNotebook, {
      label: trans.__('Open Recorded Notebook'),
      caption: trans.__('Open the session’s record, read-only'),
      icon: notebookIcon,
      execute: session =>
        commands.execute('docmanager:open', { path: session.notebook_path, factory: 'Notebook' })
    });

    addSessionCommand(context, CommandIDs.continueInNotebook, {
      label: trans.__('Continue in a Notebook'),
      caption: trans.__('Copy the runs that succeeded into an unconfined notebook of your own'),
      icon: editIcon,
      ignoresRepeats: true,
      execute: async session => {
        const { workspace_path: folder } = await client.info();
        if (folder === null) {
          throw new Error(
            trans.__(
              'The workspace lies outside the folder that Jupyter shows. Use Export instead.'
            )
          );
        }
        const clean = await client.exportSession(session.session_id, 'clean', 'ipynb');
        const notebook = markOutputs(JSON.parse(await clean.text()) as INotebookContent);
        markAsCopy(notebook, trans);
        const { contents } = serviceManager;
        const path = await saveUnderUniqueName(contents, folder, fileStem(session), notebook);
        await commands.execute('docmanager:open', { path, factory: 'Notebook' });
      }
    });

    addSessionCommand(context, CommandIDs.exportSession, {
      label: trans.__('Export Session…'),
      caption: trans.__('Download the session as a notebook, a page, a script or an archive'),
      icon: downloadIcon,
      execute: async session => {
        const choice = await showExportDialog(sessionTitle(session), trans);
        if (choice) {
          const { view, format } = choice;
          const blob = await client.exportSession(session.session_id, view, format);
          downloadBlob(blob, `${fileStem(session)}-${view}.${format}`);
        }
      }
    });
  }
};

/** Turn an exported record into an ordinary notebook, with a warning for a heading. */
function markAsCopy(notebook: INotebookContent, trans: TranslationBundle): void {
  delete notebook.metadata.exec_agent;
  // The record's heading names the agent's sandbox, which this notebook does not have.
  const source = [
    `# ${trans.__('A copy of an agent’s session')}`,
    `**${trans.__('This notebook is not confined.')}** ` +
      trans.__('An agent wrote this code, and here it runs with all your rights. Read it first.')
  ].join('\n\n');
  notebook.cells[0] = { id: 'heading', cell_type: 'markdown', metadata: {}, source };
}
