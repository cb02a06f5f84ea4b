import { ILabShell, ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, MainAreaWidget, WidgetTracker } from '@jupyterlab/apputils';
import { ITranslator } from '@jupyterlab/translation';
import { AccessWidget } from '../access/page';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { IExecAgent } from '../tokens';
import { describeArgs } from './args';

/** The page on which a person answers requests, and revokes grants and tokens. */
export const accessPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:access',
  description: 'Shows what agents ask for, and what they have been granted.',
  autoStart: true,
  requires: [IExecAgent, ITranslator],
  optional: [ILabShell, ILayoutRestorer, ICommandPalette],
  activate: (
    { commands, shell },
    agent: IExecAgent,
    translator: ITranslator,
    labShell: ILabShell | null,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    const tracker = new WidgetTracker<MainAreaWidget>({ namespace: 'exec-agent-access' });
    const createPage = () => {
      const content = new AccessWidget({ agent, commands, trans });
      const page = new MainAreaWidget({ content, translator });
      page.id = 'jp-exec-agent-access';
      page.toolbar.hide();
      // The main area widget has just given its content a general label.
      content.node.setAttribute('aria-label', content.title.label);
      shell.add(page, labShell ? 'main' : 'right', { type: 'Agent Access', activate: false });
      void tracker.add(page);
      return page;
    };
    commands.addCommand(CommandIDs.showAccess, {
      label: trans.__('Show Agent Access'),
      caption: trans.__('Answer requests for hosts, packages and folders, and revoke grants'),
      describedBy: describeArgs({}),
      execute: () => shell.activateById((tracker.find(() => true) ?? createPage()).id)
    });
    palette?.addItem({ command: CommandIDs.showAccess, category: trans.__('Agent Sessions') });
    void restorer?.restore(tracker, { command: CommandIDs.showAccess, name: () => 'page' });
  }
};
