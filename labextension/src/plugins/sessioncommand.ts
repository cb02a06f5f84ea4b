/** What all commands that act on a session have in common. */

import type { ISession } from '@jupyter-exec-agent/wire';
import type { ICommandPalette } from '@jupyterlab/apputils';
import type { TranslationBundle } from '@jupyterlab/translation';
import type { LabIcon } from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import { withErrorDialog } from '../errordialog';
import type { IClient, ISessionViews } from '../tokens';
import { describeArgs, stringArg } from './args';

const DOUBLE_CLICK_MS = 500;

/** The parts of the application that a session command needs. */
interface ICommandContext {
  commands: CommandRegistry;
  client: IClient;
  views: ISessionViews;
  palette: ICommandPalette | null;
  trans: TranslationBundle;
}

/** A command that acts on one session. */
interface ISessionCommand {
  label: string;
  caption: string;
  icon: LabIcon;
  isEnabled?: (session: ISession) => boolean;
  /** Whether the second click of a double click is ignored, because it would make a second copy. */
  ignoresRepeats?: boolean;
  /** Receives the session fresh from the server, since the one on screen may be out of date. */
  execute: (session: ISession) => Promise<unknown>;
}

/** Add a command that acts on a session, and list it in the palette. Errors show in a dialog. */
export function addSessionCommand(
  { commands, client, views, palette, trans }: ICommandContext,
  command: string,
  { label, caption, icon, isEnabled = () => true, ignoresRepeats = false, execute }: ISessionCommand
): void {
  const busySessionIds = new Set<string>();
  commands.addCommand(command, {
    label,
    caption,
    icon: args => (args.isPalette ? undefined : icon),
    describedBy: describeArgs({ sessionId: 'string' }),
    isEnabled: args => {
      const session = views.target(args);
      // A session that is named but not loaded may still exist.
      return session ? isEnabled(session) : 'sessionId' in args;
    },
    execute: args =>
      withErrorDialog(label, async () => {
        const sessionId = stringArg(args, 'sessionId') ?? views.target(args)?.session_id;
        if (!sessionId || (ignoresRepeats && busySessionIds.has(sessionId))) {
          return;
        }
        busySessionIds.add(sessionId);
        try {
          await execute(await client.session(sessionId));
        } finally {
          setTimeout(() => busySessionIds.delete(sessionId), DOUBLE_CLICK_MS);
        }
      })
  });
  palette?.addItem({ command, category: trans.__('Agent Sessions'), args: { isPalette: true } });
}
