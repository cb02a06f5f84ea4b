import { ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { Dialog, ICommandPalette, showDialog } from '@jupyterlab/apputils';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { ITranslator } from '@jupyterlab/translation';
import * as React from 'react';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { ConnectionHelp } from '../sidebar/welcome';
import { SidebarWidget } from '../sidebar/widget';
import { IExecAgent } from '../tokens';
import { describeArgs } from './args';

/**
 * `?agent-sessions` in the URL shows the sidebar, and `?agent-sessions=ID` opens that session too.
 * It is read when the module loads, because Lab's router rewrites the URL while it starts.
 */
const requestedSession = new URLSearchParams(window.location.search).get('agent-sessions');

/** The sidebar, and the commands that lead to it. */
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

    const addCommand = (command: string, label: string, execute: () => unknown) => {
      commands.addCommand(command, { label, describedBy: describeArgs({}), execute });
      palette?.addItem({ command, category: trans.__('Agent Sessions') });
    };
    const show = (focus: () => void) => {
      shell.activateById(sidebar.id);
      // Once the sidebar has its content, and the palette has given the focus back to where it was.
      void agent.sessions.refresh().then(() => requestAnimationFrame(focus));
    };

    addCommand(CommandIDs.showSidebar, trans.__('Show Agent Sessions'), () =>
      show(() => sidebar.node.contains(document.activeElement) || sidebar.node.focus())
    );
    addCommand(CommandIDs.search, trans.__('Search Agent Sessions and Runs'), () =>
      show(() => sidebar.focusSearch())
    );
    addCommand(CommandIDs.selectSessions, trans.__('Select Sessions to Close or Delete'), () => {
      agent.sessions.setSelecting(true);
      show(() => sidebar.focusSearch());
    });
    addCommand(CommandIDs.connectAgent, trans.__('Connect an Agent…'), () =>
      showDialog({
        title: trans.__('Connect an agent'),
        body: (
          <div className="jp-ExecAgent-dialog">
            <ConnectionHelp mcpUrl={agent.client.mcpUrl} trans={trans} />
          </div>
        ),
        buttons: [Dialog.okButton({ label: trans.__('Close') })]
      })
    );
  }
};
