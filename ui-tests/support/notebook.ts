import type { IAccessRequest, ISession } from '@jupyter-exec-agent/wire';
import type { ICodeCell, INotebookContent } from '@jupyterlab/nbformat';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { expect, type Locator, type Page } from '@playwright/test';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { Agent } from './agent';
import type { JupyterServer } from './server';

/** A person's notebook file, and an agent's session that may write it. */
export class SharedNotebook {
  private constructor(
    readonly server: JupyterServer,
    readonly name: string,
    readonly session: ISession
  ) {}

  static async create(
    server: JupyterServer,
    sources: string[],
    minor = 5
  ): Promise<SharedNotebook> {
    const [agent, name] = [new Agent(server), `ventes é ${randomUUID().slice(0, 8)}.ipynb`];
    const cells = sources.map((source, index) => ({
      ...{ cell_type: 'code', execution_count: null, metadata: {}, outputs: [], source },
      ...(minor === 5 ? { id: `c${index + 1}` } : {})
    }));
    const kernelspec = { display_name: 'Python 3', language: 'python', name: 'python3' };
    const content = { cells, metadata: { kernelspec }, nbformat: 4, nbformat_minor: minor };
    writeFileSync(path.join(server.root, name), JSON.stringify(content, null, 1));
    const session = await agent.createSession(name);
    const request: IAccessRequest = await agent.requestAccess(session, 'To mend it.', {
      write: [name],
      wait_secs: 0
    });
    const decision = `exec-agent/v1/access-requests/${request.request_id}/decision`;
    await agent.request('POST', decision, { approve: true });
    return new SharedNotebook(server, name, session);
  }

  /** Call one of the notebook tools. A refusal throws. */
  call(tool: 'read' | 'edit' | 'run', args: object = {}): Promise<Record<string, unknown>> {
    const body = { session_id: this.session.session_id, path: this.name, ...args };
    return new Agent(this.server).request('POST', `exec-agent/v1/tools/notebook_${tool}`, body);
  }

  async cell(name: string): Promise<{ hash: string; source: string }> {
    const { cells } = await this.call('read', { cells: [name] });
    return (cells as [{ hash: string; source: string }])[0];
  }

  undo(run: Record<string, unknown>): Promise<unknown> {
    const route = `exec-agent/v1/sessions/${this.session.session_id}/restore`;
    const body = { before_run: run.run_id, files: true, variables: false };
    return new Agent(this.server).request('POST', route, body);
  }

  text(): string {
    return readFileSync(path.join(this.server.root, this.name), 'utf8');
  }

  cells(): ICodeCell[] {
    return (JSON.parse(this.text()) as INotebookContent).cells as ICodeCell[];
  }

  sources(): string[] {
    return this.cells().map(cell => [cell.source].flat().join(''));
  }

  /** Open it in this page, in a workspace of its own. */
  async openIn(page: Page): Promise<NotebookTab> {
    const { url, token } = this.server;
    const tab = new NotebookTab(page);
    const file = encodeURIComponent(this.name);
    const isConnected = page.waitForEvent('websocket', {
      predicate: socket => socket.url().includes('exec-agent/tabs'),
      timeout: 0
    });
    await page
      .mainFrame()
      .goto(`${url}/lab/workspaces/${randomUUID()}/tree/${file}?token=${token}`);
    await isConnected;
    await page.locator('#jupyterlab-splash').waitFor({ state: 'detached' });
    await page.waitForFunction(() => {
      const panel = window.jupyterapp.shell.currentWidget as Partial<NotebookPanel> | null;
      return panel?.model?.metadata.language_info?.version;
    });
    await expect.poll(async () => (await this.call('read')).is_open).toBe(true);
    return tab;
  }
}

/** The notebook that is in front in one browser tab. */
export class NotebookTab {
  readonly cells: Locator;
  readonly dialog: Locator;

  constructor(readonly page: Page) {
    this.cells = page.locator('.jp-Notebook .jp-Cell');
    this.dialog = page.locator('.jp-Dialog');
  }

  cell(text: string): Locator {
    return this.cells.filter({ has: this.page.locator('.cm-content', { hasText: text }) });
  }

  /** Put the cursor at the end of a cell's last line, and type. */
  async typeIn(cell: string, text: string): Promise<void> {
    await this.page.bringToFront();
    await this.cell(cell).locator('.cm-line').last().click();
    await this.page.keyboard.press('End');
    await this.page.keyboard.type(text);
  }

  sources(): Promise<string[] | undefined> {
    return this.page.evaluate(() =>
      (window.jupyterapp.shell.currentWidget as NotebookPanel).model?.sharedModel.cells.map(cell =>
        cell.getSource()
      )
    );
  }

  /** As Ctrl+S does. With a dialog in the way, it would not return. */
  async save(): Promise<void> {
    await this.page.evaluate(() => window.jupyterapp.commands.execute('docmanager:save'));
    await expect(this.dialog).toHaveCount(0);
  }
}
