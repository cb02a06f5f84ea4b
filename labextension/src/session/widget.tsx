import type { ISession } from '@jupyter-exec-agent/wire';
import type { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import * as React from 'react';
import type { IServices } from '../components/context';
import { DrawingContext } from '../components/drawn';
import { LiveWidget } from '../components/livewidget';
import { agentIcon } from '../icons';
import { sessionTitle } from '../labels';
import { sessionModel } from '../models/queries';
import { RunsModel } from '../models/runs';
import type { ValueModel } from '../models/value';
import type { ICardProps, IDrawing, ISessionWidget } from '../tokens';
import { LanguagesContext } from './code';
import { SessionView } from './sessionview';

const PAGE_SIZE = 20;

/** The Lumino widget of one session's view. It holds the state that commands act on. */
export class SessionWidget extends LiveWidget implements ISessionWidget {
  constructor(
    readonly sessionId: string,
    services: IServices,
    private readonly _drawing: IDrawing,
    private readonly _languages: IEditorLanguageRegistry
  ) {
    super(services);
    const { agent, trans } = services;
    this.addClass('jp-ExecAgent-view');
    this.title.icon = agentIcon;
    this._runs = new RunsModel(agent, sessionId, PAGE_SIZE);
    this.model = sessionModel(agent, sessionId);
    this.model.changed.connect(() => {
      this.title.label = this.model.value ? sessionTitle(this.model.value) : sessionId;
      this.title.caption = trans.__('Agent session %1', this.title.label);
      this.node.setAttribute('aria-label', this.title.caption);
    }, this);
    // A view can be in front while nobody is there, so only its use counts as seeing.
    for (const type of ['pointerup', 'keydown']) {
      this.node.addEventListener(type, () => agent.attention.markSessionSeen(sessionId));
    }
    // Load once even if hidden, because a tab that is restored behind others needs its label.
    void this.model.refresh();
  }

  readonly model: ValueModel<ISession>;

  hasCard(name: string): boolean {
    return this._cards.has(name);
  }

  showCard(name: string, Card: React.FC<ICardProps>): void {
    // Deleting first moves the card to the end of the map, and a new key resets its state.
    this._cards.delete(name);
    this._cards.set(name, { Card, key: this._nextCardKey++ });
    this.update();
  }

  hideCard(name: string): void {
    this._cards.delete(name);
    this.update();
  }

  async reveal(runId: string): Promise<void> {
    await Promise.all([this._runs.reveal(runId), this.model.refresh()]);
    const isNewest = this._runs.laterCount === 0 && this._runs.shown[0]?.run_id === runId;
    if (isNewest) {
      this._runs.follow();
    }
    this._target = isNewest ? null : { runId };
    this.update();
  }

  protected renderContent(): React.ReactNode {
    return (
      <DrawingContext.Provider value={this._drawing}>
        <LanguagesContext.Provider value={this._languages}>
          <SessionView
            model={this.model}
            runs={this._runs}
            target={this._target}
            renderCards={session => this._renderCards(session)}
          />
        </LanguagesContext.Provider>
      </DrawingContext.Provider>
    );
  }

  /** The card that was shown last comes first. */
  private _renderCards(session: ISession): React.ReactNode {
    return [...this._cards]
      .reverse()
      .map(([name, { Card, key }]) => (
        <Card key={key} session={session} onClose={() => this.hideCard(name)} />
      ));
  }

  private readonly _runs: RunsModel;
  private _target: { runId: string } | null = null;
  private readonly _cards = new Map<string, { Card: React.FC<ICardProps>; key: number }>();
  private _nextCardKey = 0;
}
