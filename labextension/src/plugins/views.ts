import { ILabShell, ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, MainAreaWidget, WidgetTracker } from '@jupyterlab/apputils';
import { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import { ITranslator, type TranslationBundle } from '@jupyterlab/translation';
import {
  CommandToolbarButton,
  historyIcon,
  type LabIcon,
  tableRowsIcon,
  Toolbar
} from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import type { FC } from 'react';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { CheckpointsCard } from '../session/cards/checkpoints';
import { VariablesCard } from '../session/cards/variables';
import { SessionWidget } from '../session/widget';
import { type ICardProps, IDrawing, IExecAgent, ISessionViews } from '../tokens';
import { describeArgs, stringArg } from './args';

type View = MainAreaWidget<SessionWidget>;

/** Provides `ISessionViews`, and restores the open views with the layout. */
export const viewsPlugin: JupyterFrontEndPlugin<ISessionViews> = {
  id: 'jupyter-exec-agent:views',
  description: 'Shows a session as a live timeline.',
  autoStart: true,
  provides: ISessionViews,
  requires: [IExecAgent, ITranslator, IDrawing, IEditorLanguageRegistry],
  optional: [ILabShell, ILayoutRestorer, ICommandPalette],
  activate: (
    { commands, shell },
    agent: IExecAgent,
    translator: ITranslator,
    drawing: IDrawing,
    languages: IEditorLanguageRegistry,
    labShell: ILabShell | null,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    const tracker = new WidgetTracker<View>({ namespace: 'exec-agent-session' });
    const findView = (id?: string) => tracker.find(view => view.content.sessionId === id);

    const views: ISessionViews = {
      target: args => {
        const current = tracker.find(view => view === tracker.currentWidget && view.isVisible);
        const id = stringArg(args, 'sessionId') ?? current?.content.sessionId;
        if (id === undefined) {
          return agent.sessions.featured;
        }
        // A hidden view's model is not kept current, so use the list of sessions instead.
        const view = findView(id);
        const session = view?.isVisible ? view.content.model.value : null;
        return session ?? agent.sessions.get(id);
      },
      open: sessionId => {
        const view = findView(sessionId) ?? createView(sessionId);
        shell.activateById(view.id);
        return view.content;
      }
    };

    const createView = (sessionId: string): View => {
      const content = new SessionWidget(sessionId, { agent, commands, trans }, drawing, languages);
      const view = new MainAreaWidget({ content, translator });
      view.id = `jp-exec-agent-session-${sessionId}`;
      view.toolbar.addClass('jp-ExecAgent-toolbar');
      fillToolbar(view, commands, trans);
      // Whether these commands are enabled depends on the session's state.
      content.model.changed.connect(() => {
        for (const id of [CommandIDs.cancelRun, CommandIDs.openConsole, CommandIDs.closeSession]) {
          if (commands.hasCommand(id)) {
            commands.notifyCommandChanged(id);
          }
        }
      });
      if (!labShell) {
        // Jupyter Notebook's main area holds one document, and its side panel has no tabs.
        tracker.forEach(other => other.dispose());
      }
      shell.add(view, labShell ? 'main' : 'right', { type: 'Agent Session', activate: false });
      void tracker.add(view);
      return view;
    };

    commands.addCommand(CommandIDs.openSession, {
      label: trans.__('Open Session View'),
      describedBy: describeArgs({ sessionId: 'string', runId: 'string', isRestored: 'boolean' }),
      isEnabled: args => 'sessionId' in args || views.target(args) !== undefined,
      execute: async args => {
        const sessionId = stringArg(args, 'sessionId') ?? views.target(args)?.session_id;
        const runId = stringArg(args, 'runId');
        if (sessionId !== undefined) {
          const widget = views.open(sessionId);
          if (!args.isRestored) {
            agent.attention.markSessionSeen(sessionId);
          }
          if (runId !== undefined) {
            await widget.reveal(runId);
          }
        }
      }
    });

    const findWidget = (args: ReadonlyPartialJSONObject) =>
      (findView(stringArg(args, 'sessionId')) ?? tracker.currentWidget)?.content;
    const addCardToggle = (id: string, label: string, icon: LabIcon, Card: FC<ICardProps>) =>
      commands.addCommand(id, {
        label,
        icon: args => (args.toolbar ? icon : undefined),
        describedBy: describeArgs({ sessionId: 'string' }),
        isEnabled: args => findWidget(args) !== undefined,
        isToggled: args => findWidget(args)?.hasCard(id) ?? false,
        execute: args => {
          const content = findWidget(args);
          if (content?.hasCard(id)) {
            content.hideCard(id);
          } else {
            content?.showCard(id, Card);
          }
          commands.notifyCommandChanged(id);
        }
      });
    const { toggleCheckpoints, toggleVariables } = CommandIDs;
    addCardToggle(
      toggleVariables,
      trans.__('Show Session Variables'),
      tableRowsIcon,
      VariablesCard
    );
    addCardToggle(
      toggleCheckpoints,
      trans.__('Show Session Checkpoints'),
      historyIcon,
      CheckpointsCard
    );

    for (const command of [CommandIDs.openSession, toggleVariables, toggleCheckpoints]) {
      palette?.addItem({ command, category: trans.__('Agent Sessions') });
    }
    void restorer?.restore(tracker, {
      command: CommandIDs.openSession,
      args: view => ({ sessionId: view.content.sessionId, isRestored: true }),
      name: view => view.content.sessionId
    });
    return views;
  }
};

function fillToolbar(view: View, commands: CommandRegistry, trans: TranslationBundle): void {
  const args = { sessionId: view.content.sessionId, toolbar: true };
  const add = (id: string, label: string) =>
    view.toolbar.addItem(id, new CommandToolbarButton({ commands, id, args, label }));
  add(CommandIDs.cancelRun, trans.__('Cancel run'));
  add(CommandIDs.openConsole, trans.__('Console'));
  add(CommandIDs.openNotebook, trans.__('Notebook'));
  add(CommandIDs.continueInNotebook, trans.__('Continue'));
  add(CommandIDs.openReport, trans.__('Report'));
  add(CommandIDs.exportSession, trans.__('Export'));
  add(CommandIDs.verifySession, trans.__('Verify'));
  add(CommandIDs.replaySession, trans.__('Replay'));
  view.toolbar.addItem('spacer', Toolbar.createSpacerItem());
  add(CommandIDs.toggleVariables, trans.__('Variables'));
  add(CommandIDs.toggleCheckpoints, trans.__('Checkpoints'));
  add(CommandIDs.closeSession, trans.__('Close session'));
}
