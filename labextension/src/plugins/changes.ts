import { ILabShell, ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, MainAreaWidget, WidgetTracker } from '@jupyterlab/apputils';
import { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import { ITranslator } from '@jupyterlab/translation';
import { keyOf } from '../changes/labels';
import { ChangesWidget } from '../changes/widget';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { changesIcon } from '../icons';
import { IExecAgent, ISessionViews } from '../tokens';
import { describeArgs, stringArg } from './args';

type Page = MainAreaWidget<ChangesWidget>;

/** The view in which a person reviews what a session changed in files, and reverts it. */
export const changesPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:changes',
  description: 'Shows the diffs of the files that a session changed, and reverts them.',
  autoStart: true,
  requires: [IExecAgent, ISessionViews, ITranslator, IEditorLanguageRegistry],
  optional: [ILabShell, ILayoutRestorer, ICommandPalette],
  activate: (
    { commands, shell },
    agent: IExecAgent,
    views: ISessionViews,
    translator: ITranslator,
    languages: IEditorLanguageRegistry,
    labShell: ILabShell | null,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    const tracker = new WidgetTracker<Page>({ namespace: 'exec-agent-changes' });
    const createPage = (sessionId: string): Page => {
      const content = new ChangesWidget(sessionId, { agent, commands, trans }, languages);
      const page = new MainAreaWidget({ content, translator });
      page.id = `jp-exec-agent-changes-${sessionId}`;
      page.toolbar.hide();
      if (!labShell) {
        // Jupyter Notebook's side panel has no tabs.
        tracker.forEach(other => other.dispose());
      }
      shell.add(page, labShell ? 'main' : 'right', { type: 'Agent Changes', activate: false });
      void tracker.add(page);
      return page;
    };

    commands.addCommand(CommandIDs.showChanges, {
      label: trans.__('Review Changed Files'),
      caption: trans.__('See what the session changed in files, and revert it'),
      icon: args => (args.isPalette ? undefined : changesIcon),
      describedBy: describeArgs({
        sessionId: 'string',
        runId: 'string',
        root: 'string',
        path: 'string'
      }),
      isEnabled: args => 'sessionId' in args || views.target(args) !== undefined,
      execute: args => {
        const sessionId = stringArg(args, 'sessionId') ?? views.target(args)?.session_id;
        if (sessionId === undefined) {
          return;
        }
        const page =
          tracker.find(it => it.content.sessionId === sessionId) ?? createPage(sessionId);
        const [root, path] = [stringArg(args, 'root'), stringArg(args, 'path')];
        page.content.select(stringArg(args, 'runId'), root && path && keyOf({ root, path }));
        shell.activateById(page.id);
      }
    });
    palette?.addItem({
      command: CommandIDs.showChanges,
      category: trans.__('Agent Sessions'),
      args: { isPalette: true }
    });
    void restorer?.restore(tracker, {
      command: CommandIDs.showChanges,
      args: page => ({ sessionId: page.content.sessionId }),
      name: page => page.content.sessionId
    });
  }
};
