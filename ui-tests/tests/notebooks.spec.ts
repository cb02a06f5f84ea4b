import type { NotebookPanel } from '@jupyterlab/notebook';
import type { Page } from '@playwright/test';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { Agent } from '../support/agent';
import { expect, test } from '../support/fixtures';
import type { Listener } from '../support/listener';
import { type NotebookTab, SharedNotebook } from '../support/notebook';
import { JupyterServer, WITH_COLLABORATION } from '../support/server';

const FILLER = Array.from({ length: 30 }, (_, n) => `step_${n} = ${n}`);

/** The person types far down, and never saves, while the agent edits and runs the cells above. */
async function workSideBySide(server: JupyterServer, page: Page, listener: Listener) {
  const notebook = await SharedNotebook.create(server, ['total = 1 +', 'unused', ...FILLER]);
  const tab = await notebook.openIn(page);
  await page.evaluate(async () => {
    const { content } = window.jupyterapp.shell.currentWidget as NotebookPanel;
    await content.scrollToItem(22, 'center');
  });
  await tab.typeIn('step_20', ' # é😀 ()');
  await page.keyboard.press('ArrowLeft');
  const top = async () => Math.round((await tab.cell('step_20').boundingBox())?.y ?? NaN);
  const topBefore = await top();

  await expect
    .poll(() => notebook.call('read', { cells: [23] }))
    .toMatchObject({ selected: 23, cells: [{ source: 'step_20 = 20 # é😀 ()' }] });
  await expect(notebook.call('edit', { action: 'delete', cell: 23 })).rejects.toThrow(
    'cell_changed'
  );
  const html = `<b>Drawn</b><img src="${listener.url}/seen"><script>top.hasRun = true</script>`;
  const source = `from IPython.display import HTML\nprint(*range(9), sep="\\n")\nHTML('${html}')`;
  await notebook.call('edit', { action: 'replace', cell: 1, source });
  await page.keyboard.type('still');
  await notebook.call('edit', { action: 'delete', cell: 2 });
  await notebook.call('edit', { action: 'insert', after: 0, source: 'a\nb\nc', cell_type: 'raw' });
  const typing = page.keyboard.type(' typing here', { delay: 30 });
  expect(await notebook.call('run', { cells: ['c1'] })).toMatchObject({ outputs_written: [2] });
  await typing;
  await expect.poll(async () => Math.abs((await top()) - topBefore)).toBeLessThan(2);
  expect(notebook.cells()[1]?.outputs).toHaveLength(2);
  expect(notebook.sources()[22]).toContain('# é😀 (');

  // The agent changes another part of the very cell that has the cursor.
  await expect.poll(async () => (await notebook.cell('c23')).source).toContain('typing here');
  const { hash, source: typed } = await notebook.cell('c23');
  const changed = typed.replace('= 20', '= "é😀"');
  await notebook.call('edit', { action: 'replace', cell: 'c23', hash, source: changed });
  await tab.cell('step_20 = "é😀"').waitFor();

  // Lab makes a cell anew when it moves.
  await notebook.call('edit', { action: 'move', cell: 'c23', after: 'c20' });
  await expect(tab.cell('step_20').locator('.cm-focused')).toBeVisible();
  await page.keyboard.type('!');
  await tab.save();
  await expect
    .poll(() => notebook.sources()[20])
    .toBe('step_20 = "é😀" # é😀 (still typing here!)');
  expect(notebook.sources()).toEqual(await tab.sources());
  expect(notebook.sources().slice(0, 3)).toEqual(['a\nb\nc', source, 'step_0 = 0']);

  await page.evaluate(() =>
    (window.jupyterapp.shell.currentWidget as NotebookPanel).content.scrollToItem(0)
  );
  const ran = tab.cell('IPython');
  await expect(ran.locator('.jp-OutputArea-output').first()).toContainText('7');
  await expect(ran.locator('iframe, b')).toBeVisible();
  await expect(ran.getByRole('button', { name: /agent/ })).toHaveText([
    'Changed by an agent',
    'Run by an agent'
  ]);
  expect(await page.evaluate(() => 'hasRun' in window)).toBe(false);
  expect(listener.requests).toEqual([]);
  const route = `api/contents/${encodeURIComponent(notebook.name)}`;
  expect(await new Agent(server).request('GET', route)).toMatchObject({
    content: { cells: { 1: { metadata: { trusted: false } } } }
  });
  return { notebook, tab };
}

/** The output of a cell that the person is running goes on after the agent has moved it. */
async function moveRunningCell(notebook: SharedNotebook, tab: NotebookTab) {
  const gate = `${notebook.name}.open`;
  const wait = `while not os.path.exists("${gate}"): time.sleep(0.02)`;
  const source = `import os, time\nprint("begun")\n${wait}\nprint("ended")`;
  await notebook.call('edit', { action: 'insert', after: 0, source });
  await tab.typeIn('begun', '');
  await tab.page.keyboard.press('ControlOrMeta+Enter');
  const output = tab.cell('begun').locator('.jp-OutputArea-output');
  await expect(output).toHaveText('begun');
  await notebook.call('edit', { action: 'move', cell: 1, after: 2 });
  await expect.poll(async () => (await tab.sources())?.[1]).toBe(source);
  writeFileSync(path.join(notebook.server.root, gate), '');
  await expect(output).toHaveText('begun ended');
}

test(
  'a person types while an agent edits and runs other cells, and then reviews them',
  { tag: '@compatibility' },
  async ({ lab, listener, page, server }) => {
    const { notebook, tab } = await workSideBySide(server, page, listener);
    await tab.cell('IPython').getByRole('button', { name: 'Changed by an agent' }).click();
    await expect(lab.dialog.locator('.cm-deletedChunk')).toHaveText('total = 1 +');
    await lab.dialog.getByRole('button', { name: 'Revert' }).click();
    await expect(tab.cell('total = 1 +').locator('.jp-OutputArea-output')).toHaveCount(0);
    await page.getByRole('button', { name: 'An agent deleted a cell here' }).click();
    await lab.dialog.getByRole('button', { name: 'Revert' }).click();
    await tab.cell('unused').waitFor();
    await page.getByRole('button', { name: 'Added by an agent' }).click();
    await lab.dialog.getByRole('button', { name: 'Keep all 2' }).click();
    await expect(tab.cells.getByRole('button', { name: /agent/ })).toHaveCount(0);
    expect(notebook.sources().slice(0, 3).sort()).toEqual(['a\nb\nc', 'total = 1 +', 'unused']);
    expect(notebook.sources()).toEqual(await tab.sources());
    await moveRunningCell(notebook, tab);
  }
);

test('the same holds with jupyter-collaboration, in two tabs', async ({
  context,
  listener,
  page
}) => {
  const server = new JupyterServer();
  try {
    await server.start({ env: WITH_COLLABORATION });
    const { notebook, tab } = await workSideBySide(server, page, listener);
    expect(server.log).toContain('Initializing room');
    const other = await notebook.openIn(await context.newPage());
    const edit = await notebook.call('edit', { action: 'replace', cell: 'c4', source: 'é = 1' });
    await other.typeIn('step_0', '0');
    await expect(tab.cell('step_0 = 00')).toBeVisible();
    await notebook.undo(edit);
    for (const each of [tab, other]) {
      await expect
        .poll(async () => (await each.sources())?.slice(2, 4))
        .toEqual(['step_0 = 00', 'step_1 = 1']);
    }
    await expect.poll(() => notebook.text()).toContain('step_0 = 00');
    expect(server.log).not.toContain('Out-of-band');
    await other.page.close();
    await moveRunningCell(notebook, tab);
  } finally {
    // With jupyter-collaboration, Jupyter may never exit while a tab is connected.
    await server.stop('SIGKILL');
    await server.dispose();
  }
});

test('two tabs keep their typing, also one that goes silent or closes in mid-edit', async ({
  context,
  page,
  server
}) => {
  // Its cells have no ids, as in most notebooks on the web.
  const notebook = await SharedNotebook.create(server, ['one', 'two', 'three'], 4);
  const original = notebook.text();
  const otherPage = await context.newPage();
  let onQuestion: 'answer' | 'ignore' | 'close' = 'answer';
  await otherPage.addInitScript(() => {
    // Passes the server's questions through the test, which can keep them from the tab.
    const Real = WebSocket;
    window.WebSocket = class extends Real {
      constructor(url: string | URL, protocols?: string | string[]) {
        super(url, protocols);
        this.addEventListener('message', event => {
          if (String(url).includes('exec-agent/tabs') && 'isSilent' in window) {
            event.stopImmediatePropagation();
            console.log('A question was ignored.');
          }
        });
      }
    };
  });
  otherPage.on('console', message => {
    if (message.text() === 'A question was ignored.' && onQuestion === 'close') {
      void otherPage.close();
    }
  });
  const [first, second] = [await notebook.openIn(page), await notebook.openIn(otherPage)];
  await second.typeIn('two', '');
  await expect.poll(() => notebook.call('read')).toMatchObject({ selected: 2 });
  await notebook.undo(await notebook.call('edit', { action: 'replace', cell: 3, source: '3' }));
  expect(notebook.text()).toBe(original);

  await first.typeIn('one', ' A');
  await second.typeIn('two', ' B');
  expect(await notebook.call('read')).toMatchObject({ has_unsaved_changes: true });
  expect(notebook.text()).toBe(original);
  await notebook.call('edit', { action: 'replace', cell: 3, source: 'agent' });
  const merged = ['one A', 'two B', 'agent'];
  expect([notebook.sources(), await first.sources(), await second.sources()]).toEqual([
    merged,
    merged,
    merged
  ]);

  await second.typeIn('agent', ' unseen');
  onQuestion = 'ignore';
  await otherPage.evaluate(() => Object.assign(window, { isSilent: true }));
  expect(
    await notebook.call('edit', { action: 'replace', cell: 3, source: 'later' })
  ).toMatchObject({
    notices: [{ code: 'tab_silent' }]
  });
  await first.typeIn('one', 'A');
  await first.save();
  await second.save();
  expect(notebook.sources()).toEqual(['one AA', 'two B', 'agent unseen', 'later']);
  await expect(otherPage.locator('.jp-toast-message', { hasText: 'below yours' })).toBeVisible();

  // It answers once more, so that the server waits for it again.
  await otherPage.evaluate(() => Reflect.deleteProperty(window, 'isSilent'));
  await notebook.call('edit', { action: 'insert', source: 'four' });
  await second.cell('four').waitFor();
  onQuestion = 'close';
  await otherPage.evaluate(() => Object.assign(window, { isSilent: true }));
  await notebook.call('edit', { action: 'insert', source: 'five' });
  await expect.poll(() => otherPage.isClosed()).toBe(true);
  expect(notebook.sources().slice(2)).toEqual(['agent unseen', 'later', 'four', 'five']);
  expect(await first.sources()).toEqual(notebook.sources());
  await first.save();

  await first.typeIn('five', '');
  await notebook.call('edit', { action: 'delete', cell: 6, hash: (await notebook.cell('6')).hash });
  await expect(page.locator('.jp-Notebook :focus')).toHaveCount(0);
  await page.keyboard.type('dd x');
  const shown = await first.sources();
  expect(shown).toEqual(notebook.sources());

  // As after `git checkout`: merging that would take saved work off the screen.
  writeFileSync(path.join(server.root, notebook.name), original);
  expect(await notebook.call('edit', { action: 'insert', source: 'six' })).toMatchObject({
    notices: [{ code: 'tab_out_of_date' }]
  });
  await page.keyboard.press('ControlOrMeta+s');
  await expect(first.dialog).toContainText('changed on disk');
  expect(await first.sources()).toEqual(shown);
});
