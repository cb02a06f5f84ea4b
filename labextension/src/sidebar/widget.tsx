import * as React from 'react';
import type { IServices } from '../components/context';
import { LiveWidget } from '../components/livewidget';
import { agentIcon } from '../icons';
import { Sidebar } from './sidebar';

/** The Lumino widget of the "Agent Sessions" sidebar. */
export class SidebarWidget extends LiveWidget {
  constructor(services: IServices) {
    super(services);
    const label = services.trans.__('Agent Sessions');
    this.id = 'jp-exec-agent-sidebar';
    this.addClass('jp-ExecAgent-sidebar');
    this.title.icon = agentIcon;
    this.title.caption = label;
    this.node.tabIndex = -1;
    this.node.setAttribute('role', 'region');
    this.node.setAttribute('aria-label', label);
  }

  /** How many of a session's runs are listed before "Show earlier runs". */
  set runsPerPage(count: number) {
    this._runsPerPage = count;
    this.update();
  }

  protected renderContent(): React.ReactNode {
    return <Sidebar runsPerPage={this._runsPerPage} />;
  }

  protected override onActivateRequest(): void {
    this.node.focus();
  }

  private _runsPerPage = 10;
}
