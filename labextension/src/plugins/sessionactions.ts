import type { ISession } from '@jupyter-exec-agent/wire';
import type { ICommandPalette } from '@jupyterlab/apputils';
import type { TranslationBundle } from '@jupyterlab/translation';
import type { LabIcon } from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import { reporting } from '../reporting';
import type { IClient, ISessionViews } from '../tokens';
import { stringArg, takes } from './args';

interface IOptions {
  commands: CommandRegistry;
  client: IClient;
  views: ISessionViews;
  palette: ICommandPalette | null;
  trans: TranslationBundle;
}

interface IAction {
  label: string;
  caption: string;
  icon: LabIcon;
  isEnabled?: (session: ISession) => boolean;
  /** Gets the session as it is now, not as it was last shown. */
  execute: (session: ISession) => Promise<unknown>;
}

/** A function that adds a command on a session, and lists it in the palette. */
export function sessionActions({ commands, client, views, palette, trans }: IOptions) {
  return (command: string, { label, caption, icon, isEnabled, execute }: IAction): void => {
    commands.addCommand(command, {
      label,
      caption,
      icon: args => (args.isPalette ? undefined : icon),
      describedBy: takes({ sessionId: 'string' }),
      isEnabled: args => {
        const session = views.target(args);
        return session ? (isEnabled?.(session) ?? true) : 'sessionId' in args;
      },
      execute: args =>
        reporting(label, async () => {
          const id = stringArg(args, 'sessionId') ?? views.target(args)?.session_id;
          return id && execute(await client.session(id));
        })
    });
    palette?.addItem({ command, category: trans.__('Agent Sessions'), args: { isPalette: true } });
  };
}
