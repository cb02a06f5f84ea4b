import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ISessionContextDialogs } from '@jupyterlab/apputils';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { ITranslator } from '@jupyterlab/translation';
import { CommandToolbarButton } from '@jupyterlab/ui-components';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { RecordedNotebook } from '../documents/record';
import { IExecAgent } from '../tokens';

export const recordPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:record',
  description: 'Opens a recorded notebook read-only and without a kernel, and keeps it current.',
  autoStart: true,
  requires: [IExecAgent, INotebookTracker, ISessionContextDialogs, ITranslator],
  activate: (
    { commands, serviceManager },
    { client, feed }: IExecAgent,
    notebooks: INotebookTracker,
    dialogs: ISessionContextDialogs,
    translator: ITranslator
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);

    const adopt = async (panel: NotebookPanel) => {
      const { context, sessionContext } = panel;
      await context.ready;
      const mark = context.model.getMetadata('exec_agent') as { session_id?: unknown } | undefined;
      const sessionId = mark?.session_id;
      if (typeof sessionId !== 'string') {
        return;
      }

      // An export bears the same mark, and only the server knows which file is the record.
      // Lab is about to start a kernel, so hold that back until the answer is here.
      const { shouldStart, canStart } = sessionContext.kernelPreference;
      const prefer = (preference: typeof sessionContext.kernelPreference) =>
        (sessionContext.kernelPreference = { ...sessionContext.kernelPreference, ...preference });
      prefer({ shouldStart: false, canStart: false });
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

      await sessionContext.ready;
      prefer({ shouldStart, canStart });
      const wanted = shouldStart !== false && canStart !== false && !sessionContext.session;
      if (wanted && (await sessionContext.startKernel())) {
        await dialogs.selectKernel(sessionContext);
      }
    };

    notebooks.forEach(panel => void adopt(panel));
    notebooks.widgetAdded.connect((_, panel) => void adopt(panel));
  }
};
