import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { Notification } from '@jupyterlab/apputils';
import { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { ITranslator } from '@jupyterlab/translation';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { TabChannel } from '../notebooks/channel';
import { showMarks } from '../notebooks/marks';
import { OpenNotebook } from '../notebooks/open';
import { reviewMark } from '../notebooks/review';
import { IExecAgent } from '../tokens';

/** Lets an agent read and change a notebook while the person works in it. */
export const notebooksPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:notebooks',
  description: "Shows an agent's edits and outputs in open notebooks, and marks them for review.",
  autoStart: true,
  requires: [IExecAgent, INotebookTracker, ITranslator, IEditorLanguageRegistry],
  activate: (
    { commands, serviceManager: { contents, serverSettings } },
    agent: IExecAgent,
    tracker: INotebookTracker,
    translator: ITranslator,
    languages: IEditorLanguageRegistry
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    const channel = new TabChannel(serverSettings);
    const byContext = new WeakMap<NotebookPanel['context'], OpenNotebook>();

    const open = (context: NotebookPanel['context']) => {
      const notebook = new OpenNotebook(context, agent.client, contents, channel);
      byContext.set(context, notebook);
      notebook.sync.conflicted.connect((_, count) => {
        const message = trans._n(
          'A cell that you were changing in %2 was also changed elsewhere. That version is below yours.',
          '%1 cells that you were changing in %2 were also changed elsewhere. Those versions are below yours.',
          count,
          notebook.path
        );
        Notification.warning(message, { autoClose: false });
      });
      context.pathChanged.connect(() => channel.announce());
      context.disposed.connect(() => channel.remove(notebook));
      void context.ready.then(() => {
        // A session's record is never edited, and is wrapped on the screen.
        if (!context.isDisposed && !context.model.getMetadata('exec_agent')) {
          channel.add(notebook);
        }
      });
      return notebook;
    };

    const addView = (panel: NotebookPanel) => {
      const { context } = panel;
      // Other drives are not the server's files. Older jupyter-collaboration has a drive of its own.
      if (!['', 'RTC'].includes(contents.driveName(context.path))) {
        return;
      }
      const notebook = byContext.get(context) ?? open(context);
      notebook.addView(panel);
      const fileName = () => {
        const language = context.model.metadata.language_info;
        return `cell${language?.file_extension ?? '.py'}`;
      };
      showMarks(
        panel,
        notebook,
        {
          review: mark =>
            void reviewMark(mark, notebook, fileName(), { agent, commands, trans }, languages),
          showRun: (sessionId, runId) =>
            void commands.execute(CommandIDs.openSession, { sessionId, runId })
        },
        trans
      );
    };
    tracker.forEach(addView);
    tracker.widgetAdded.connect((_, panel) => addView(panel));
  }
};
