import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ISessionContextDialogs } from '@jupyterlab/apputils';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { ITranslator } from '@jupyterlab/translation';
import { CommandToolbarButton } from '@jupyterlab/ui-components';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { RecordedNotebook } from '../documents/record';
import { guardMarkedOutputs, wrapRecordedOutputs } from '../documents/untrusted';
import { IDrawing, IExecAgent } from '../tokens';

/** Recognises a session's notebook when it is opened, and makes it a read-only view. */
export const recordPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:record',
  description: 'Opens a recorded notebook read-only and without a kernel, and keeps it current.',
  autoStart: true,
  requires: [IExecAgent, IDrawing, INotebookTracker, ISessionContextDialogs, ITranslator],
  activate: (
    { commands, serviceManager },
    { client, feed }: IExecAgent,
    drawing: IDrawing,
    notebooks: INotebookTracker,
    dialogs: ISessionContextDialogs,
    translator: ITranslator
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    guardMarkedOutputs();

    const protectIfRecord = async (panel: NotebookPanel) => {
      const { context, sessionContext } = panel;
      wrapRecordedOutputs(panel, drawing);
      await context.ready;
      const metadata = context.model.getMetadata('exec_agent') as
        { session_id?: unknown } | undefined;
      const sessionId = metadata?.session_id;
      if (typeof sessionId !== 'string') {
        return;
      }

      // An export has the same metadata, and only the server knows which file is the record.
      // Lab is about to start a kernel, so prevent that until the server has replied.
      const { shouldStart, canStart } = sessionContext.kernelPreference;
      const setPreference = (preference: typeof sessionContext.kernelPreference) =>
        (sessionContext.kernelPreference = { ...sessionContext.kernelPreference, ...preference });
      setPreference({ shouldStart: false, canStart: false });
      const session = await client.session(sessionId).catch(() => null);
      if (panel.isDisposed) {
        return;
      }

      if (session?.notebook_path === context.localPath) {
        new RecordedNotebook(feed, serviceManager.contents, panel, sessionId);
        const button = new CommandToolbarButton({
          commands,
          id: CommandIDs.continueInNotebook,
          args: { sessionId },
          label: trans.__('Read-only record · Continue in a notebook')
        });
        panel.toolbar.addClass('jp-ExecAgent-toolbar');
        panel.toolbar.insertItem(0, 'exec-agent-continue', button);
        return;
      }

      // It is an ordinary notebook, so start its kernel as Lab would have.
      await sessionContext.ready;
      setPreference({ shouldStart, canStart });
      const needsKernel = shouldStart !== false && canStart !== false && !sessionContext.session;
      if (!needsKernel) {
        return;
      }
      const mustSelectKernel = await sessionContext.startKernel();
      if (mustSelectKernel) {
        await dialogs.selectKernel(sessionContext);
      }
    };

    notebooks.forEach(panel => void protectIfRecord(panel));
    notebooks.widgetAdded.connect((_, panel) => void protectIfRecord(panel));
  }
};
