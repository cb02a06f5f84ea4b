import * as React from 'react';
import type { IServices } from '../components/context';
import { LiveWidget } from '../components/livewidget';
import { agentIcon } from '../icons';
import { Sidebar } from './sidebar';

const MAX_BADGE_COUNT = 99;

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

    const { agent, trans } = services;
    const updateBadge = () => {
      const { total } = agent.attention;
      const badge = total > MAX_BADGE_COUNT ? `${MAX_BADGE_COUNT}+` : String(total);
      // Lab copies the dataset to the tab, and the style sheet draws the badge from it.
      const others = Object.entries(this.title.dataset).filter(([key]) => key !== 'waiting');
      this.title.dataset = Object.fromEntries(total > 0 ? [...others, ['waiting', badge]] : others);
      this.title.caption = total > 0 ? trans.__('%1 (%2 waiting for you)', label, total) : label;
    };
    // The model may have loaded before Lab builds the sidebar.
    updateBadge();
    agent.attention.changed.connect(updateBadge, this);
  }

  /** How many of a session's runs are listed before "Show earlier runs". */
  set runsPerPage(count: number) {
    this._runsPerPage = count;
    this.update();
  }

  /** Move the keyboard focus to the search field, or to the sidebar if it has none. */
  focusSearch(): void {
    (this.node.querySelector<HTMLElement>('[type=search]') ?? this.node).focus();
  }

  protected renderContent(): React.ReactNode {
    return <Sidebar runsPerPage={this._runsPerPage} />;
  }

  protected override onActivateRequest(): void {
    this.node.focus();
  }

  private _runsPerPage = 10;
}
