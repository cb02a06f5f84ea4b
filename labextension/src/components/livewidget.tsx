import { ReactWidget } from '@jupyterlab/ui-components';
import * as React from 'react';
import { Visibility } from '../visibility';
import { type IServices, ServicesContext, VisibleContext } from './context';

/** The Lumino widget around a React view. It provides the services, and whether it is visible. */
export abstract class LiveWidget extends ReactWidget {
  constructor(private readonly _services: IServices) {
    super();
    this.addClass('jp-ExecAgent');
    this._visibility.changed.connect(() => this.update());
  }

  protected abstract renderContent(): React.ReactNode;

  protected render(): React.ReactElement {
    return (
      <ServicesContext.Provider value={this._services}>
        <VisibleContext.Provider value={this._visibility.isVisible}>
          {this.renderContent()}
        </VisibleContext.Provider>
      </ServicesContext.Provider>
    );
  }

  private readonly _visibility = new Visibility(this);
}
