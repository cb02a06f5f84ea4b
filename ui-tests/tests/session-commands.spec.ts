import type { INotebookContent } from '@jupyterlab/nbformat';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from '../support/fixtures';

test('a person cancels a run, exports the session, and closes it', async ({ agent, lab, page }) => {
  const session = await agent.createSession('stuck');
  await agent.run(session, 'kept = 1');
  await lab.open(session.session_id);
  const running = agent.run(
    session,
    `print("endless", flush=True)\n${agent.createGate().waitCode}`,
    'Hang'
  );
  await expect(lab.cell('Hang').locator('.jp-RenderedText')).toHaveText('endless');
  await page.route(/\/cancel/, route => route.abort(), { times: 1 });
  await lab.clickToolbarButton('Cancel run');
  await expect(lab.dialog).toContainText(/not cancelled.*The Jupyter server cannot be reached/);
  await lab.dismissDialog();
  await lab.clickToolbarButton('Cancel run');
  expect((await running).status).toBe('cancelled');
  await expect(lab.cell('Hang').getByRole('img', { name: 'Cancelled' })).toBeVisible();
  await expect(lab.cell('Hang')).toContainText('The variables are kept.');
  await expect(lab.cell('Hang').getByText('KeyboardInterrupt')).toHaveCount(1);

  const exportAs = async (view: string, format: string) => {
    await lab.clickToolbarButton('Export');
    await lab.dialog.getByRole('radio', { name: view }).check();
    await lab.dialog.getByRole('radio', { name: format }).check();
    const download = page.waitForEvent('download');
    await lab.dialog.getByRole('button', { name: 'Export' }).click();
    expect((await download).suggestedFilename()).toBe(`stuck-${view}${format}`);
    return readFileSync(await (await download).path(), 'utf8');
  };
  expect(await exportAs('audit', '.ipynb')).toContain('endless');
  expect(await exportAs('audit', '.html')).toMatch(/^<!DOCTYPE html>/i);
  expect(await exportAs('audit', '.zip')).toMatch(/^PK/);
  const script = await exportAs('clean', '.py');
  expect(script).toContain('kept = 1');
  expect(script).not.toContain('endless');

  await lab.chooseFromSessionMenu('stuck', 'Close Session');
  await lab.dialog.getByRole('button', { name: 'Close Session' }).click();
  await expect(lab.view).toContainText('Closed');
  await expect(lab.toolbarButton('Console')).toHaveAttribute('aria-disabled', 'true');
  expect((await agent.getSession(session)).state).toBe('closed');
});

test('the record opens read-only without a kernel, and keeps its place as runs arrive', async ({
  agent,
  lab,
  page
}) => {
  const session = await agent.createSession('record');
  await agent.run(session, 'before = 1');
  await lab.open();
  await lab.chooseFromSessionMenu('record', 'Open Recorded Notebook');
  const code = lab.mainWidget.locator('.jp-CodeCell .cm-content');
  await expect(lab.toolbarButton('Read-only record')).toBeVisible();
  await agent.run(session, 'after = 2');
  await expect(code).toHaveText(['before = 1', 'after = 2']);

  await code.last().click();
  await page.keyboard.type('typed');
  await page.keyboard.press('Shift+Enter');
  await expect(code).toHaveText(['before = 1', 'after = 2']);
  await page.menu.clickMenuItem('File>Close Tab');
  await expect(page.locator('.jp-NotebookPanel')).toHaveCount(0);

  await page.sidebar.openTab('filebrowser');
  for (const name of session.notebook_path.split('/')) {
    await page.locator('.jp-DirListing-item', { hasText: name }).dblclick();
  }
  await agent.run(session, 'last = 3');
  await expect(code).toHaveText(['before = 1', 'after = 2', 'last = 3']);
  await expect(lab.toolbarButton('Read-only record')).toBeVisible();
  await expect(lab.dialog).toHaveCount(0);
  expect(await agent.request('GET', 'api/sessions')).toEqual([]);

  const errors: string[] = [];
  page.on('pageerror', error => errors.push(error.message));
  page.on('console', message => message.type() === 'error' && errors.push(message.text()));
  const cellCount = () =>
    page.evaluate(
      () => (window.jupyterapp.shell.currentWidget as NotebookPanel).model?.cells.length
    );
  for (let n = 0; n < 12; n++) {
    await agent.run(session, `print("step ${n}", end="\\n" * 9)`);
  }
  await expect.poll(cellCount).toBe(31);
  const reading = lab.mainWidget.locator('.jp-OutputArea-output', { hasText: 'step 6' });
  await lab.scrollNotebookTo(20);
  await expect(reading).toBeInViewport();
  await agent.run(session, 'arrived = True');
  await expect.poll(cellCount).toBe(33);
  await lab.waitForIdle();
  await expect(reading).toBeInViewport();
  expect(errors).toEqual([]);
});

test('a person continues in a notebook of their own, and overwrites nothing', async ({
  agent,
  lab,
  page
}) => {
  const session = await agent.createSession('draft');
  await agent.run(session, 'import agent_tools\nagent_tools.call("set_state", state="busy")');
  await agent.run(session, 'good = 1');
  await agent.run(session, 'display({"text/html": "<b>Bold</b>"}, raw=True); bad');
  writeFileSync(agent.workspacePath('draft.ipynb'), 'precious');
  await lab.open(session.session_id);
  await expect(lab.cells).toHaveCount(3);
  await lab.toolbarButton('Continue').dblclick();
  await expect(page.getByRole('tab', { name: 'draft-2.ipynb' })).toBeVisible();
  const last = lab.mainWidget.locator('.jp-CodeCell .cm-content').last();
  await expect(last).toHaveText('good = 1');
  const heading = lab.mainWidget.locator('.jp-MarkdownOutput').first();
  await expect(heading).toContainText('This notebook is not confined.');
  await expect(heading).not.toContainText('bubblewrap');
  await expect(page.locator('#jp-main-statusbar')).toContainText('| Idle');
  await expect(lab.mainWidget).toContainText('The next cell calls tools');
  await expect(lab.mainWidget.locator('.jp-ExecAgent-drawing')).toHaveCount(1);
  await last.fill('print(6 * 7)');
  await page.menu.clickMenuItem('Run>Run All Cells');
  await expect(lab.mainWidget.locator('.jp-OutputArea-output')).toHaveText([
    /^set_state was skipped/,
    '{}',
    '42'
  ]);
  expect(existsSync(agent.workspacePath('draft-3.ipynb'))).toBe(false);
  expect(readFileSync(agent.workspacePath('draft.ipynb'), 'utf8')).toBe('precious');

  // An export has the record's metadata, but it opens as an ordinary notebook.
  const audit = await agent.request('GET', `exec-agent/v1/sessions/${session.session_id}/notebook`);
  writeFileSync(agent.workspacePath('exported.ipynb'), JSON.stringify(audit));
  await page.evaluate(async () => {
    await window.jupyterapp.commands.execute('docmanager:open', {
      path: 'agent-workspace/exported.ipynb'
    });
  });
  await expect.poll(() => agent.request('GET', 'api/sessions')).toHaveLength(2);
  await expect(lab.toolbarButton('Read-only record')).toHaveCount(0);
  await expect(lab.mainWidget.locator('.jp-ExecAgent-drawing b')).toHaveText('Bold');
  await page.evaluate(() =>
    (window.jupyterapp.shell.currentWidget as NotebookPanel).context.save()
  );
  const saved = JSON.parse(
    readFileSync(agent.workspacePath('exported.ipynb'), 'utf8')
  ) as INotebookContent;
  expect(saved.cells.at(-1)?.outputs).toContainEqual(
    expect.objectContaining({ data: { 'text/html': ['<b>Bold</b>'], 'text/plain': ['Bold'] } })
  );
});
