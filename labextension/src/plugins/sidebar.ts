import { ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { ITranslator } from '@jupyterlab/translation';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { createDemoSession, playDemo } from '../demo';
import { reporting } from '../reporting';
import { SidebarWidget } from '../sidebar/widget';
import { IExecAgent } from '../tokens';
import { takes } from './args';

/** Read at load, because Lab's router rewrites the address while it starts. */
const requested = new URLSearchParams(window.location.search).get('agent-sessions');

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
    if (requested !== null) {
      reveal();
    }
    if (requested) {
      void restored.then(() => commands.execute(CommandIDs.openSession, { sessionId: requested }));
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
      describedBy: takes({}),
      execute: () => shell.activateById(sidebar.id)
    });

    let playing = false;
    commands.addCommand(CommandIDs.playDemo, {
      label: trans.__('Play the Agent Demo'),
      describedBy: takes({}),
      isEnabled: () => !playing,
      execute: async () => {
        if (playing) {
          return;
        }
        playing = true;
        await reporting(trans.__('The demo stopped'), async () => {
          const { session_id: sessionId } = await createDemoSession(agent.client);
          await commands.execute(CommandIDs.openSession, { sessionId });
          await playDemo(agent.client, sessionId, trans);
        });
        playing = false;
      }
    });

    for (const command of [CommandIDs.showSidebar, CommandIDs.playDemo]) {
      palette?.addItem({ command, category: trans.__('Agent Sessions') });
    }
  }
};
