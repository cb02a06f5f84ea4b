import type { IRestore, ISession, IStateChoice } from '@jupyter-exec-agent/wire';
import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, showErrorMessage } from '@jupyterlab/apputils';
import { ITranslator } from '@jupyterlab/translation';
import { type LabIcon, undoIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import { Restorer } from '../checkpoints/restorer';
import { describeRefusal } from '../checkpoints/refusals';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { forkIcon } from '../icons';
import { OutcomeCard } from '../session/cards/outcome';
import { IExecAgent, ISessionViews, type ISessionWidget } from '../tokens';
import { describeArgs, stringArg } from './args';

/** A command that brings back one of a session's saved states. */
interface IStateCommand {
  label: string;
  caption: string;
  icon: LabIcon;
  errorTitle: string;
  isEnabled: (session: ISession, namesState: boolean) => boolean;
  execute: (sessionId: string, state: IStateChoice) => Promise<void>;
}

/** The commands that restore a session's variables, and fork it. */
export const checkpointsPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:checkpoints',
  description: 'Restores the variables of a session, and forks it.',
  autoStart: true,
  requires: [IExecAgent, ISessionViews, ITranslator],
  optional: [ICommandPalette],
  activate: (
    { commands },
    { client }: IExecAgent,
    views: ISessionViews,
    translator: ITranslator,
    palette: ICommandPalette | null
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    const restorer = new Restorer(client, trans);

    const addCommand = (id: string, command: IStateCommand) => {
      // A second click while the first is at work would make a second fork.
      const busySessionIds = new Set<string>();
      commands.addCommand(id, {
        label: command.label,
        caption: command.caption,
        icon: args => (args.isPalette ? undefined : command.icon),
        describedBy: describeArgs({
          sessionId: 'string',
          checkpoint: 'string',
          beforeRun: 'string',
          afterRun: 'string'
        }),
        isEnabled: args => {
          const session = views.target(args);
          const namesState = Boolean(args.checkpoint ?? args.beforeRun ?? args.afterRun);
          return session
            ? session.can_checkpoint && command.isEnabled(session, namesState)
            : 'sessionId' in args;
        },
        execute: async args => {
          const sessionId = stringArg(args, 'sessionId') ?? views.target(args)?.session_id;
          if (!sessionId || busySessionIds.has(sessionId)) {
            return;
          }
          busySessionIds.add(sessionId);
          try {
            await command.execute(sessionId, {
              checkpoint: stringArg(args, 'checkpoint'),
              before_run: stringArg(args, 'beforeRun'),
              after_run: stringArg(args, 'afterRun')
            });
          } catch (error) {
            void showErrorMessage(command.errorTitle, describeRefusal(error, trans));
          } finally {
            busySessionIds.delete(sessionId);
          }
        }
      });
      palette?.addItem({
        command: id,
        category: trans.__('Agent Sessions'),
        args: { isPalette: true }
      });
    };

    const showOutcome = (view: ISessionWidget, restore: IRestore, isFork: boolean) =>
      view.showCard('outcome', props => (
        <OutcomeCard {...props} restore={restore} isFork={isFork} />
      ));

    addCommand(CommandIDs.restoreSession, {
      label: trans.__('Restore Lost Variables'),
      caption: trans.__('Bring back the variables that were saved before the kernel was lost'),
      icon: undoIcon,
      errorTitle: trans.__('The variables were not restored'),
      isEnabled: ({ state, restorable }, namesState) =>
        state !== 'closed' && (namesState || restorable !== null),
      execute: async (sessionId, state) => {
        // Open the view first, so that the focus does not move when a slow reply arrives.
        const view = views.open(sessionId);
        const restore = await restorer.restore(await client.session(sessionId), state);
        if (restore) {
          showOutcome(view, restore, false);
        }
      }
    });

    addCommand(CommandIDs.forkSession, {
      label: trans.__('Fork Session'),
      caption: trans.__('Start a new session with a copy of this one’s variables'),
      icon: forkIcon,
      errorTitle: trans.__('The session was not forked'),
      isEnabled: () => true,
      execute: async (sessionId, state) => {
        const fork = await restorer.fork(await client.session(sessionId), state);
        if (fork?.restore) {
          showOutcome(views.open(fork.session_id), fork.restore, true);
        }
      }
    });
  }
};
