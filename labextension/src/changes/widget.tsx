import type { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import * as React from 'react';
import type { IServices } from '../components/context';
import { LiveWidget } from '../components/livewidget';
import { changesIcon } from '../icons';
import { sessionTitle } from '../labels';
import { LanguagesContext } from '../session/code';
import { ChangesPage } from './page';

/** The Lumino widget of one session's Changes view. */
export class ChangesWidget extends LiveWidget {
  constructor(
    readonly sessionId: string,
    services: IServices,
    private readonly _languages: IEditorLanguageRegistry
  ) {
    super(services);
    const { agent, trans } = services;
    this.addClass('jp-ExecAgent-view');
    this.title.icon = changesIcon;
    this.title.label = trans.__('Changes');
    const setTitle = (name: string) => {
      this.title.label = trans.__('Changes in %1', name);
      this.node.setAttribute('aria-label', this.title.label);
    };
    agent.client
      .session(sessionId)
      .then(sessionTitle, () => sessionId)
      .then(setTitle, console.warn);
  }

  /** Show one run's changes, or else the whole session's, beginning with the file of this key. */
  select(runId?: string, firstKey?: string): void {
    this._selection = { runId, firstKey };
    this._pageKey++;
    this.update();
  }

  protected renderContent(): React.ReactNode {
    return (
      <LanguagesContext.Provider value={this._languages}>
        <ChangesPage
          key={this._pageKey}
          sessionId={this.sessionId}
          {...this._selection}
          onShowAllRuns={() => {
            this.select();
            this.node.focus();
          }}
        />
      </LanguagesContext.Provider>
    );
  }

  private _selection: { runId?: string; firstKey?: string } = {};
  /** A new key gives the page a new state. */
  private _pageKey = 0;
}
