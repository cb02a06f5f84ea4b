import type { ISession } from '@jupyter-exec-agent/wire';
import type { ConsolePanel } from '@jupyterlab/console';
import type { Page } from '@playwright/test';
import type { Agent } from '../support/agent';
import { expect, test } from '../support/fixtures';

const CRASH = 'import os; os._exit(1)';

/** The id of the console's kernel if it is idle, and otherwise its status. Null without a kernel. */
function consoleKernel(page: Page): Promise<string | null> {
  return page.evaluate(() => {
    const widgets = ['main', 'right'].flatMap(area => [...window.jupyterapp.shell.widgets(area)]);
    const panel = widgets.find((widget): widget is ConsolePanel =>
      widget.hasClass('jp-ConsolePanel')
    );
    const kernel = panel?.sessionContext.session?.kernel;
    if (!kernel) {
      return null;
    }
    return kernel.status === 'idle' ? kernel.id : kernel.status;
  });
}

/** Wait until the console is connected to the session's current kernel. */
async function expectConsoleOn(page: Page, agent: Agent, session: ISession): Promise<void> {
  await expect(async () => {
    const { kernel_id } = await agent.getSession(session);
    expect(kernel_id).not.toBeNull();
    expect(await consoleKernel(page)).toBe(kernel_id);
  }).toPass({ intervals: [100], timeout: 60_000 });
}

async function runInConsole(page: Page, code: string, output: string): Promise<void> {
  await page.locator('.jp-CodeConsole-promptCell').getByRole('textbox').fill(code);
  await page.keyboard.press('Shift+Enter');
  await expect(page.locator('.jp-ConsolePanel .jp-OutputArea-output').last()).toHaveText(output);
}

async function chooseFromKernelMenu(page: Page, item: string): Promise<void> {
  await page.locator('.jp-CodeConsole-promptCell').getByRole('textbox').click();
  await page.getByRole('menuitem', { name: 'Kernel', exact: true }).click();
  await page.getByRole('menu').getByText(item, { exact: true }).click();
}

test('what a person runs in the console is recorded, and the agent is told', async ({
  agent,
  lab,
  page
}) => {
  const session = await agent.createSession('shared');
  await agent.run(session, 'x = 20');
  await lab.open();
  await lab.chooseFromSessionMenu('shared', 'Open Console');
  await expectConsoleOn(page, agent, session);
  await runInConsole(page, 'x += 1; print("x is", x)', 'x is 21');
  await expect(lab.runs('shared').first()).toHaveText(/^x \+= 1.*Person/);

  await page
    .getByRole('tab', { name: 'Console: shared' })
    .locator('.lm-TabBar-tabCloseIcon')
    .click();
  await expect(page.locator('.jp-ConsolePanel')).toHaveCount(0);
  const next = await agent.run(session, 'x * 2');
  expect(next.result).toBe(42);
  expect(next.notices).toMatchObject([{ code: 'human_activity' }]);
});

test(
  'after its kernel died, the console follows the session, and Restart starts the session’s kernel',
  { tag: '@compatibility' },
  async ({ agent, lab, page }) => {
    const session = await agent.createSession('fragile');
    await lab.open();
    await lab.chooseFromSessionMenu('fragile', 'Open Console');
    await expectConsoleOn(page, agent, session);

    await agent.run(session, CRASH);
    await expect.poll(() => consoleKernel(page)).toBeNull();
    await chooseFromKernelMenu(page, 'Restart Kernel…');
    await expectConsoleOn(page, agent, session);
    await runInConsole(page, 'mine = 6; mine', '6');
    expect((await agent.run(session, 'mine * 7')).result).toBe(42);

    await agent.run(session, CRASH);
    await agent.run(session, 'theirs = 7');
    await expectConsoleOn(page, agent, session);
    await runInConsole(page, 'theirs', '7');
    await expect(lab.runs('fragile').first()).toHaveText(/^theirs\s*Person/);
    await expect(page.getByRole('tab', { name: 'Console: fragile' })).toBeVisible();
  }
);

test('Change Kernel leaves the console, and the variables, with the session', async ({
  agent,
  lab,
  page
}) => {
  const session = await agent.createSession('steady');
  const other = await agent.createSession('other');
  await agent.run(session, 'kept = 1');
  await lab.open();
  await lab.chooseFromSessionMenu('steady', 'Open Console');
  await expectConsoleOn(page, agent, session);
  await page.evaluate(() => window.jupyterapp.serviceManager.kernels.refreshRunning());

  for (const choice of [{ name: 'python3' }, { id: other.kernel_id }]) {
    await chooseFromKernelMenu(page, 'Change Kernel…');
    await lab.dialog.getByRole('combobox').selectOption(JSON.stringify(choice));
    await lab.dialog.getByRole('button', { name: 'Select Kernel' }).click();
  }
  await expect(page.getByRole('alert').filter({ hasText: 'stays on the kernel' })).toBeVisible();
  await expect.poll(() => consoleKernel(page)).toBe(session.kernel_id);
  expect((await agent.run(session, 'kept')).result).toBe(1);
});

test('a restored console starts no kernel, and joins the session’s next one', async ({
  agent,
  lab,
  page
}) => {
  const session = await agent.createSession('brief');
  await lab.open();
  await lab.chooseFromSessionMenu('brief', 'Open Console');
  await expectConsoleOn(page, agent, session);
  await agent.run(session, CRASH);
  await lab.reloadOnceSaved('agent-console');
  await page.evaluate(async () => {
    const panel = window.jupyterapp.shell.currentWidget as ConsolePanel;
    await panel.sessionContext.ready;
  });
  expect(await agent.request('GET', 'api/sessions')).toEqual([]);
  expect((await agent.getSession(session)).state).toBe('stopped');

  await agent.run(session, '1');
  await expectConsoleOn(page, agent, session);

  await agent.closeSession(session);
  await expect.poll(() => consoleKernel(page)).toBeNull();
  await chooseFromKernelMenu(page, 'Restart Kernel…');
  await expect(lab.dialog).toContainText('is closed');
  expect(await agent.request('GET', 'api/sessions')).toEqual([]);
});

test(
  'in Jupyter Notebook the console follows the session too',
  { tag: '@compatibility' },
  async ({ agent, lab, page }) => {
    const session = await agent.createSession('classic');
    await lab.openNotebookApp();
    await lab.chooseFromSessionMenu('classic', 'Open Console');
    // Notebook 7.5 opens it in a new browser tab, and later versions in the right panel.
    let tab: Page = page;
    await expect(async () => {
      tab = page.context().pages().at(-1) ?? page;
      expect(await tab.locator('.jp-ConsolePanel').count()).toBe(1);
    }).toPass({ timeout: 60_000 });
    await expectConsoleOn(tab, agent, session);

    await agent.run(session, CRASH);
    await agent.run(session, 'theirs = 7');
    await expectConsoleOn(tab, agent, session);
    await runInConsole(tab, 'theirs', '7');
    await expect(tab.locator('.jp-Dialog')).toHaveCount(0);
    expect(await agent.request('GET', 'api/sessions')).toMatchObject([
      { name: 'Console: classic' }
    ]);
  }
);
