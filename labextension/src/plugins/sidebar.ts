import { ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { ITranslator } from '@jupyterlab/translation';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { createDemoSession, playDemo } from '../demo';
import { withErrorDialog } from '../errordialog';
import { SidebarWidget } from '../sidebar/widget';
import { IExecAgent } from '../tokens';
import { describeArgs } from './args';

/**
 * `?agent-sessions` in the URL shows the sidebar, and `?agent-sessions=ID` opens that session too.
 * It is read when the module loads, because Lab's router rewrites the URL while it starts.
 */
const requestedSession = new URLSearchParams(window.location.search).get('agent-sessions');

/** The sidebar, and the commands that show it and play the demo. */
export const sidebarPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:sidebar',
  description: 'Lists the sessions, runs and jobs of agents.',
  autoStart: true,
  requires: [IExecAgent, ITranslator],
  optional: [ILayoutRestorer, ICommandPalette, ISettingRegistry],
  activate: (
    { commands, shell, restored },
    agent: IExecAgent,
    translator: ITranslator,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null,
    settingRegistry: ISettingRegistry | null
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    const sidebar = new SidebarWidget({ agent, commands, trans });
    shell.add(sidebar, 'left', { rank: 250, type: 'Agent Sessions' });
    restorer?.add(sidebar, 'exec-agent-sidebar');

    const reveal = () => void restored.then(() => shell.activateById(sidebar.id));
    if (requestedSession !== null) {
      reveal();
    }
    if (requestedSession) {
      void restored.then(() =>
        commands.execute(CommandIDs.openSession, { sessionId: requestedSession })
      );
    }
    settingRegistry?.load(sidebarPlugin.id).then(settings => {
      const apply = () => (sidebar.runsPerPage = settings.composite.runsPerPage as number);
      apply();
      settings.changed.connect(apply);
      if (settings.composite.showOnStart) {
        reveal();
      }
    }, console.error);

    commands.addCommand(CommandIDs.showSidebar, {
      label: trans.__('Show Agent Sessions'),
      describedBy: describeArgs({}),
      execute: () => shell.activateById(sidebar.id)
    });

    let isPlaying = false;
    commands.addCommand(CommandIDs.playDemo, {
      label: trans.__('Play the Agent Demo'),
      describedBy: describeArgs({}),
      isEnabled: () => !isPlaying,
      execute: async () => {
        if (isPlaying) {
          return;
        }
        isPlaying = true;
        await withErrorDialog(trans.__('The demo stopped'), async () => {
          const { session_id: sessionId } = await createDemoSession(agent.client);
          await commands.execute(CommandIDs.openSession, { sessionId });
          await playDemo(agent.client, sessionId, trans);
        });
        isPlaying = false;
      }
    });

    for (const command of [CommandIDs.showSidebar, CommandIDs.playDemo]) {
      palette?.addItem({ command, category: trans.__('Agent Sessions') });
    }
  }
};
