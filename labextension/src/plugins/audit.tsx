import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { ITranslator } from '@jupyterlab/translation';
import { checkIcon, refreshIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { ReplayCard } from '../session/cards/replay';
import { VerificationCard } from '../session/cards/verification';
import { IExecAgent, ISessionViews } from '../tokens';
import { addSessionCommand } from './sessioncommand';

/** The commands that verify and replay a session's record. */
export const auditPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:audit',
  description: 'Verifies and replays the record of a session.',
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
    const context = { commands, client, views, palette, trans };

    addSessionCommand(context, CommandIDs.verifySession, {
      label: trans.__('Verify Record'),
      caption: trans.__('Check that the notebook and the attachments are what really ran'),
      icon: checkIcon,
      execute: async ({ session_id: id }) => {
        // Open the view first, so that the focus does not move when a slow reply arrives.
        const view = views.open(id);
        view.hideCard('verification');
        const result = await client.verify(id);
        const checkedAt = new Date();
        view.showCard('verification', ({ onClose }) => (
          <VerificationCard
            sessionId={id}
            result={result}
            checkedAt={checkedAt}
            onClose={onClose}
          />
        ));
      }
    });

    addSessionCommand(context, CommandIDs.replaySession, {
      label: trans.__('Replay Session'),
      caption: trans.__('Run the record again in a copy of the workspace, and compare'),
      icon: refreshIcon,
      execute: async ({ session_id: id }) => {
        const view = views.open(id);
        await client.startReplay(id);
        view.showCard('replay', ReplayCard);
      }
    });
  }
};
