import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { type ConsolePanel, IConsoleTracker } from '@jupyterlab/console';
import { ITranslator } from '@jupyterlab/translation';
import { consoleIcon } from '@jupyterlab/ui-components';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { consoleName, consolePath, SessionConsole, sessionIdOfConsole } from '../session/console';
import { IExecAgent, ISessionViews } from '../tokens';
import { sessionActions } from './sessionactions';

/**
 * Version 0.1.0 named a console after its kernel, and a saved layout may still hold one. Its session
 * is unknown, so it gets no kernel.
 */
const KERNEL_CONSOLE_PATH = /^agent-console-[\da-f-]{36}$/;

export const consolePlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:console',
  description: 'Attaches a console to the kernel of a session.',
  autoStart: true,
  requires: [IExecAgent, ISessionViews, ITranslator],
  optional: [IConsoleTracker, ICommandPalette],
  activate: (
    { commands, shell },
    agent: IExecAgent,
    views: ISessionViews,
    translator: ITranslator,
    consoles: IConsoleTracker | null,
    palette: ICommandPalette | null
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);

    const adopt = (panel: ConsolePanel) => {
      const { sessionContext } = panel;
      const sessionId = sessionIdOfConsole(sessionContext.path);
      if (sessionId) {
        new SessionConsole(agent, panel, sessionId, trans);
      } else if (KERNEL_CONSOLE_PATH.test(sessionContext.path)) {
        sessionContext.kernelPreference = { shouldStart: false, canStart: false };
      }
    };
    consoles?.forEach(adopt);
    consoles?.widgetAdded.connect((_, panel) => adopt(panel));

    const add = sessionActions({ commands, client: agent.client, views, palette, trans });
    add(CommandIDs.openConsole, {
      label: trans.__('Open Console'),
      caption: trans.__('Run code in the session’s kernel. It is recorded, and the agent is told'),
      icon: consoleIcon,
      isEnabled: session => consoles !== null && session.kernel_id !== null,
      execute: async session => {
        if (session.kernel_id === null) {
          throw new Error(trans.__('This session has no kernel. Its next run starts one.'));
        }
        const path = consolePath(session.session_id);
        const open = consoles?.find(panel => panel.sessionContext.path === path);
        if (open) {
          shell.activateById(open.id);
          return;
        }
        await commands.execute('console:create', {
          path,
          name: consoleName(session, trans),
          kernelPreference: { shouldStart: false },
          insertMode: 'split-bottom'
        });
      }
    });
  }
};
