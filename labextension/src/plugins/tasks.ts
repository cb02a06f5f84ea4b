import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';
import { ITranslator } from '@jupyterlab/translation';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { withErrorDialog } from '../errordialog';
import { type ITaskDraft, showTaskDialog } from '../sidebar/taskdialog';
import { IExecAgent, ISessionViews } from '../tokens';
import { describeArgs } from './args';

/** The command that hands a task to the server's model. */
export const tasksPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:tasks',
  description: 'Hands a task to the model that the server is set up with.',
  autoStart: true,
  requires: [IExecAgent, ISessionViews, ITranslator],
  optional: [ICommandPalette],
  activate: (
    { commands },
    { client }: IExecAgent,
    views: ISessionViews,
    translator: ITranslator,
    palette: ICommandPalette | null
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    // Kept until a task has started, so that the person's text survives an error.
    let draft: ITaskDraft = { task: '', tests: '' };

    commands.addCommand(CommandIDs.startTask, {
      label: trans.__('New Agent Task…'),
      describedBy: describeArgs({}),
      execute: () =>
        withErrorDialog(trans.__('The task did not start'), async () => {
          const { agent_model: model } = await client.info();
          if (model === null) {
            throw new Error(
              trans.__(
                'No model is set. Start the server with %1.',
                '--ExecAgentApp.agent_model=provider:model'
              )
            );
          }
          if (await showTaskDialog(draft, model, trans)) {
            // The first task takes seconds to start, while the server loads the model's library.
            const pending = Notification.emit(trans.__('Starting the task…'), 'in-progress', {
              autoClose: false
            });
            const task = await client
              .startTask(draft.task, draft.tests.trim() ? draft.tests : undefined)
              .finally(() => Notification.dismiss(pending));
            draft = { task: '', tests: '' };
            views.open(task.sessionId);
          }
        })
    });
    palette?.addItem({ command: CommandIDs.startTask, category: trans.__('Agent Sessions') });
  }
};
