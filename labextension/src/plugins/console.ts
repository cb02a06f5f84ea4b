import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { type ConsolePanel, IConsoleTracker } from '@jupyterlab/console';
import { ITranslator } from '@jupyterlab/translation';
import { consoleIcon } from '@jupyterlab/ui-components';
import { sessionTitle } from '../labels';
import { CommandIDs, DOMAIN, IExecAgent, ISessionViews } from '../tokens';
import { sessionActions } from './sessionactions';

const PATH_PREFIX = 'agent-console-';

export const consolePlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:console',
  description: 'Attaches a console to the kernel of a session.',
  autoStart: true,
  requires: [IExecAgent, ISessionViews, ITranslator],
  optional: [IConsoleTracker, ICommandPalette],
  activate: (
    { commands, shell, serviceManager },
    { client }: IExecAgent,
    views: ISessionViews,
    translator: ITranslator,
    consoles: IConsoleTracker | null,
    palette: ICommandPalette | null
  ) => {
    const trans = translator.load(DOMAIN);

    // If the kernel of a restored console is gone, Lab starts a new one. That one would bear the
    // session's name, and be neither confined nor recorded.
    const openedHere = new Set<string>();
    const forbidOwnKernel = ({ sessionContext }: ConsolePanel) => {
      const { path, kernelPreference } = sessionContext;
      if (path.startsWith(PATH_PREFIX) && !openedHere.has(path)) {
        sessionContext.kernelPreference = {
          ...kernelPreference,
          shouldStart: false,
          canStart: false
        };
      }
    };
    consoles?.forEach(forbidOwnKernel);
    consoles?.widgetAdded.connect((_, panel) => forbidOwnKernel(panel));

    const add = sessionActions({ commands, client, views, palette, trans });
    add(CommandIDs.openConsole, {
      label: trans.__('Open Console'),
      caption: trans.__('Run code in the session’s kernel. It is recorded, and the agent is told'),
      icon: consoleIcon,
      isEnabled: session => consoles !== null && session.kernel_id !== null,
      execute: async session => {
        const id = session.kernel_id;
        if (id === null) {
          throw new Error(trans.__('This session has no kernel. Its next run starts one.'));
        }
        const open = consoles?.find(panel => panel.sessionContext.session?.kernel?.id === id);
        if (open) {
          shell.activateById(open.id);
          return;
        }
        // Lab attaches only to a kernel that it has heard of.
        await serviceManager.kernels.refreshRunning();
        const path = PATH_PREFIX + id;
        openedHere.add(path);
        await commands.execute('console:create', {
          path,
          name: trans.__('Console: %1', sessionTitle(session)),
          kernelPreference: { id, shutdownOnDispose: false },
          insertMode: 'split-bottom'
        });
      }
    });
  }
};
