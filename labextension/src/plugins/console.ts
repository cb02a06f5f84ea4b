import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { type ConsolePanel, IConsoleTracker } from '@jupyterlab/console';
import { ITranslator } from '@jupyterlab/translation';
import { consoleIcon } from '@jupyterlab/ui-components';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { consoleName, consolePath, SessionConsole, sessionIdOfConsole } from '../session/console';
import { IExecAgent, ISessionViews } from '../tokens';
import { addSessionCommand } from './sessioncommand';

/**
 * Version 0.1.0 named a console after its kernel, and a saved layout may still hold one. Its session
 * is unknown, so it gets no kernel.
 */
const LEGACY_CONSOLE_PATH = /^agent-console-[\da-f-]{36}$/;

/** The command that opens a console, and the binding of each console to its session's kernel. */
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

    const bindToSession = (panel: ConsolePanel) => {
      const { sessionContext } = panel;
      const sessionId = sessionIdOfConsole(sessionContext.path);
      if (sessionId) {
        new SessionConsole(agent, panel, sessionId, trans);
      } else if (LEGACY_CONSOLE_PATH.test(sessionContext.path)) {
        sessionContext.kernelPreference = { shouldStart: false, canStart: false };
      }
    };
    consoles?.forEach(bindToSession);
    consoles?.widgetAdded.connect((_, panel) => bindToSession(panel));

    const context = { commands, client: agent.client, views, palette, trans };
    addSessionCommand(context, CommandIDs.openConsole, {
      label: trans.__('Open Console'),
      caption: trans.__('Run code in the session’s kernel. It is recorded, and the agent is told'),
      icon: consoleIcon,
      isEnabled: session => consoles !== null && session.kernel_id !== null,
      execute: async session => {
        if (session.kernel_id === null) {
          throw new Error(trans.__('This session has no kernel. Its next run starts one.'));
        }
        const path = consolePath(session.session_id);
        const existing = consoles?.find(panel => panel.sessionContext.path === path);
        if (existing) {
          shell.activateById(existing.id);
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
