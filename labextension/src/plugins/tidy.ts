import type { ISession } from '@jupyter-exec-agent/wire';
import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';
import { ITranslator } from '@jupyterlab/translation';
import { closeIcon, deleteIcon } from '@jupyterlab/ui-components';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { withErrorDialog } from '../errordialog';
import { isApiError } from '../errors';
import { sessionTitle } from '../labels';
import { confirmClose, confirmDelete } from '../sidebar/confirmations';
import { IExecAgent, ISessionViews } from '../tokens';
import { describeArgs, stringArg } from './args';

/** The commands that close and delete one session or many. */
export const tidyPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:tidy',
  description: 'Closes and deletes sessions.',
  autoStart: true,
  requires: [IExecAgent, ISessionViews, ITranslator],
  optional: [ICommandPalette],
  activate: (
    { commands },
    agent: IExecAgent,
    views: ISessionViews,
    translator: ITranslator,
    palette: ICommandPalette | null
  ) => {
    const { client } = agent;
    const trans = translator.load(TRANSLATION_DOMAIN);
    const describedBy = describeArgs({ sessionId: 'string', sessionIds: 'array' });
    const namesSessions = (args: ReadonlyPartialJSONObject) =>
      'sessionId' in args || 'sessionIds' in args;

    /** Fresh from the server, since the sessions on screen may be out of date. */
    const readSessions = (args: ReadonlyPartialJSONObject) => {
      const single = stringArg(args, 'sessionId') ?? views.target(args)?.session_id ?? [];
      const ids = Array.isArray(args.sessionIds) ? args.sessionIds.map(String) : [single].flat();
      return Promise.all(ids.map(id => client.session(id)));
    };

    /** One that fails does not keep the others from being done. */
    const forEach = async (
      sessions: ISession[],
      message: string,
      action: (sessionId: string) => Promise<unknown>
    ) => {
      const pending = Notification.emit(message, 'in-progress', { autoClose: false });
      const failures: string[] = [];
      for (const session of sessions) {
        try {
          await action(session.session_id);
        } catch (error) {
          if (!isApiError(error, 'not_found')) {
            failures.push(`${sessionTitle(session)}: ${(error as Error).message}`);
          }
        }
      }
      Notification.dismiss(pending);
      if (failures[0]) {
        throw new Error(
          trans.__('%1 of %2 failed. %3', failures.length, sessions.length, failures[0])
        );
      }
      if (agent.sessions.selection) {
        agent.sessions.setSelecting(false);
        // The button that had the focus goes with the selection.
        await commands.execute(CommandIDs.showSidebar);
      }
    };

    commands.addCommand(CommandIDs.closeSession, {
      label: trans.__('Close Session…'),
      caption: trans.__('Stop the session’s kernel, and keep its record and checkpoints'),
      icon: args => (args.isPalette ? undefined : closeIcon),
      describedBy,
      isEnabled: args => {
        const session = 'sessionIds' in args ? undefined : views.target(args);
        return session ? session.state !== 'closed' : namesSessions(args);
      },
      execute: args =>
        withErrorDialog(trans.__('Not closed'), async () => {
          const sessions = (await readSessions(args)).filter(({ state }) => state !== 'closed');
          if (sessions.length > 0 && (await confirmClose(sessions, trans))) {
            await forEach(sessions, trans.__('Closing…'), id => client.closeSession(id));
          }
        })
    });

    commands.addCommand(CommandIDs.deleteSession, {
      label: trans.__('Delete Session…'),
      caption: trans.__('Remove the session’s record, notebook, attachments and checkpoints'),
      icon: args => (args.isPalette ? undefined : deleteIcon),
      describedBy,
      isEnabled: args => namesSessions(args) || views.target(args) !== undefined,
      execute: args =>
        withErrorDialog(trans.__('Not deleted'), async () => {
          const sessions = await readSessions(args);
          const storage = await Promise.all(sessions.map(it => client.storage(it.session_id)));
          if (sessions.length > 0 && (await confirmDelete(sessions, storage, trans))) {
            await forEach(sessions, trans.__('Deleting…'), async id => {
              await client.closeSession(id);
              await client.deleteSession(id);
            });
          }
        })
    });

    for (const command of [CommandIDs.closeSession, CommandIDs.deleteSession]) {
      palette?.addItem({
        command,
        category: trans.__('Agent Sessions'),
        args: { isPalette: true }
      });
    }
  }
};
