import type { IJupyterLabPageFixture } from '@jupyterlab/galata';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { expect, type FrameLocator, type Locator } from '@playwright/test';
import { randomUUID } from 'node:crypto';
import type { JupyterServer } from './server';

/** The content of the sandboxed frame in this part of the page. */
export function insideFrame(part: Locator): FrameLocator {
  return part.frameLocator('iframe').frameLocator('iframe');
}

/** The page object: the plugin's parts of the page, found by role and name as a person would. */
export class Lab {
  readonly sidebar: Locator;
  readonly sidebarTab: Locator;
  readonly sessions: Locator;
  readonly jobs: Locator;
  readonly search: Locator;
  readonly view: Locator;
  readonly timeline: Locator;
  readonly cells: Locator;
  readonly dialog: Locator;
  /** The document or view in front. */
  readonly mainWidget: Locator;
  private readonly _workspace = randomUUID();

  constructor(
    private readonly _page: IJupyterLabPageFixture,
    private readonly _server: JupyterServer
  ) {
    this.sidebar = _page.getByRole('region', { name: 'Agent Sessions', exact: true });
    this.sidebarTab = _page.getByRole('tab', { name: 'Agent Sessions' });
    this.sessions = this.sidebar.getByRole('list', { name: 'Sessions' }).locator('> li');
    this.jobs = this.sidebar.getByRole('list', { name: 'Jobs' }).getByRole('listitem');
    this.search = this.sidebar.getByRole('searchbox');
    this.view = _page.getByRole('region', { name: /^Agent session / });
    this.timeline = this.view.getByRole('group', { name: 'Timeline' });
    this.cells = this.timeline.getByRole('article');
    this.dialog = _page.locator('.jp-Dialog');
    this.mainWidget = _page.locator('#jp-main-dock-panel > .jp-MainAreaWidget:has(> :visible)');
  }

  /** Galata's own `goto` gives the application 15 s to start, too little on a busy machine. */
  async visit(url: string): Promise<void> {
    await this._page.mainFrame().goto(url, { waitUntil: 'commit' });
    await this._page.waitForFunction(() => 'jupyterapp' in window, null, { timeout: 0 });
    await this._page.evaluate(async () => {
      await window.jupyterapp.started;
      await window.jupyterapp.restored;
    });
    await this._page.locator('#jupyterlab-splash').waitFor({ state: 'detached' });
  }

  /** Open Lab with the sidebar showing, in a workspace that no other test has used. */
  async open(sessionId = ''): Promise<void> {
    await this.visit(
      `${this._server.url}/lab/workspaces/${this._workspace}?agent-sessions=${sessionId}&token=${this._server.token}`
    );
    await this.sidebar.waitFor();
    // Lab fills an empty main area with its launcher, late, and moves the focus there.
    await this.mainWidget.first().waitFor();
  }

  /** Open Jupyter Notebook's file list, with the sidebar showing. */
  async openNotebookApp(): Promise<void> {
    await this.visit(`${this._server.url}/tree?token=${this._server.token}`);
    // Notebook goes on setting up its page after it has started, which can close an open menu.
    await expect(async () => {
      await this._page.keyboard.press('Escape');
      await this._page.getByRole('menuitem', { name: 'View' }).click();
      await this._page
        .getByRole('menuitem', { name: 'Show Agent Sessions' })
        .click({ timeout: 5000 });
    }).toPass({ timeout: 60_000 });
  }

  async reload(): Promise<void> {
    await this.visit(this._page.url());
    await this.mainWidget.first().waitFor();
  }

  /** Reload the page, once Lab's saved layout has this widget in front. Lab saves after a delay. */
  async reloadOnceSaved(widget: string): Promise<void> {
    await this.waitForSavedLayout(new RegExp(`"current": ?"[^"]*${widget}`));
    await this.visit(this._page.url());
  }

  async waitForSavedLayout(pattern: RegExp): Promise<void> {
    const url = `${this._server.url}/lab/api/workspaces/${this._workspace}?token=${this._server.token}`;
    await expect.poll(async () => (await fetch(url)).text()).toMatch(pattern);
  }

  /**
   * Move this page's date, and nothing else.
   *
   * Playwright's clock would last into the worker's later tests. Its idle callbacks can get no
   * time at all, and Lab then never draws a notebook's cells.
   */
  async setTime(time: number): Promise<void> {
    await this._page.evaluate(time => {
      const offset = time - Date.now();
      const realNow = Date.now;
      const now = () => realNow() + offset;
      Date.now = now;
      window.Date = new Proxy(Date, {
        construct: (target, args) => Reflect.construct(target, args.length ? args : [now()]) as Date
      });
    }, time);
  }

  session(name: string): Locator {
    return this.sidebar.getByRole('listitem', { name, exact: true });
  }

  runs(session: string): Locator {
    return this.session(session).getByRole('list', { name: 'Runs' }).locator('> li');
  }

  /** The button that opens a run from the sidebar, and not the Cancel button that may be beside it. */
  runButton(session: string, title: string): Locator {
    return this.runs(session)
      .getByRole('button')
      .filter({ has: this._page.getByText(title, { exact: true }) });
  }

  cell(name: string): Locator {
    return this.timeline.getByRole('article', { name, exact: true });
  }

  async openView(session: string): Promise<void> {
    await this.session(session).getByRole('button', { name: 'Open session view' }).click();
    await this.timeline.waitFor();
  }

  async chooseFromSessionMenu(session: string, action: string): Promise<void> {
    await this.session(session).getByRole('button', { name: 'Session actions' }).click();
    await this._page.getByRole('menuitem', { name: action }).click();
  }

  /** As a person does, after which the timeline no longer follows new runs. */
  async scrollTimelineUp(): Promise<void> {
    await this.timeline.press('Home');
    await this.view.getByRole('button', { name: 'Jump to the latest' }).waitFor();
  }

  /** Bring a cell of the notebook in front into view. */
  async scrollNotebookTo(index: number): Promise<void> {
    await this._page.evaluate(
      index =>
        (window.jupyterapp.shell.currentWidget as NotebookPanel).content.scrollToItem(
          index,
          'start'
        ),
      index
    );
  }

  async dismissDialog(): Promise<void> {
    await this.dialog.locator('.jp-Dialog-footer').getByRole('button').first().click();
    await this.dialog.waitFor({ state: 'detached' });
  }

  async runFromPalette(label: string): Promise<void> {
    await this._page.keyboard.press('ControlOrMeta+Shift+C');
    await this._page.locator('.lm-CommandPalette-input:visible').fill(label);
    await expect(this._page.locator('.lm-CommandPalette-item.lm-mod-active')).toContainText(label);
    await this._page.keyboard.press('Enter');
  }

  toolbarButton(label: string): Locator {
    return this._page.locator('.jp-Toolbar jp-button:visible', { hasText: label });
  }

  /** Playwright does not see that a toolbar's button is disabled, and its click would be lost. */
  async clickToolbarButton(label: string): Promise<void> {
    await expect(this.toolbarButton(label)).not.toHaveAttribute('aria-disabled', 'true');
    await this.toolbarButton(label).click();
  }

  /** Pause the animation that closes a toast, which on a slow machine may end before a test looks. */
  async keepToastsOpen(): Promise<void> {
    await this._page.addStyleTag({
      content: '.Toastify__progress-bar { animation-play-state: paused !important; }'
    });
  }

  /** Wait until the page has drawn its changes and run the effects that follow from them. */
  async waitForIdle(): Promise<void> {
    await this._page.evaluate(async () => {
      await new Promise(requestAnimationFrame);
      await new Promise(resolve => requestIdleCallback(resolve));
    });
  }
}
