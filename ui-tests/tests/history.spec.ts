import { existsSync } from 'node:fs';
import { expect, test } from '../support/fixtures';

const DAY_MS = 24 * 3600 * 1000;

test('a person finds yesterday’s failed run, and a line in its log', async ({
  agent,
  lab,
  page
}) => {
  const sales = await agent.createSession('Café sales');
  const failed = await agent.run(
    sales,
    `print("\\n".join(f"row {n}" + " (rejected)" * (n == 100_437) for n in range(1, 120_001)))
for n in range(300): print("x" * 2000, n)
totals.Zürich`,
    'Add up the Café orders'
  );
  await agent.run(sales, 'total = 0', 'Count cafés');
  for (let n = 0; n < 25; n++) {
    await agent.run(sales, `${n}`);
  }
  await agent.closeSession(await agent.createSession('other', 'shell'));
  await lab.open();

  const found = lab.sidebar.getByRole('list', { name: 'Matching runs' }).getByRole('listitem');
  await lab.runFromPalette('Search Agent Sessions and Runs');
  await expect(lab.search).toBeFocused();
  await page.keyboard.type('cafe');
  await expect(lab.sessions).toHaveText([/^Café sales/]);
  await expect(found).toHaveText([/^Count cafés/, /^Add up/]);
  await lab.search.fill('ZURICH orders');
  await expect(found).toHaveText([/^Add up.*totals\.Zürich.*Café sales$/]);
  await page.keyboard.press('ArrowDown');
  await expect(found.getByRole('button')).toBeFocused();
  await lab.sidebar.getByLabel('Status').press('Escape');
  await expect(lab.search).toHaveValue('');

  // For the browser, it is now the day after the run.
  const ranAt = new Date(failed.created_at);
  await lab.setTime(ranAt.getTime() + DAY_MS);
  await lab.sidebar.getByLabel('Status').selectOption('Failed or timed out');
  await lab.sidebar.getByLabel('Date').selectOption('Today');
  await expect(lab.sidebar).toContainText('0 runs match');
  await lab.sidebar.getByLabel('Date').selectOption('Yesterday');
  await expect(found).toHaveText([/^Add up/]);
  await expect(found).toContainText(
    ranAt.toLocaleDateString('en', { month: 'short', day: 'numeric' })
  );
  await found.getByRole('button').click();

  const cell = lab.cell('Add up the Café orders');
  await expect(cell.locator('header')).toBeInViewport();
  await cell.getByRole('button', { name: 'Log', exact: true }).click();
  const log = cell.getByRole('region', { name: 'Full log' });
  const marked = log.locator('[aria-current=true]');
  await expect(log).toContainText('Lines 1–200 of 120,300');
  await log.getByRole('button', { name: 'Next' }).click();
  await expect(log.locator('pre')).toHaveText(/^row 201\n/);
  await log.getByLabel('Go to line').fill('99,000');
  await page.keyboard.press('Enter');
  await expect(marked).toHaveText('row 99000');
  await log.getByRole('searchbox').fill('(REJECTED');
  await page.keyboard.press('Enter');
  await expect(log).toContainText('1 line matches in stdout');
  await log.getByRole('button', { name: /row 100437/ }).click();
  await expect(log).toContainText('Lines 100,437–100,636');
  await expect(marked).toHaveText('row 100437 (rejected)');

  await log.getByRole('button', { name: 'Last' }).click();
  await expect(log).toContainText('Lines 120,293–120,300');
  await expect(log.locator('[data-line]').last()).toBeInViewport();
  await log.getByRole('button', { name: 'Previous' }).click();
  await expect(log).toContainText('Lines 120,285–120,292');
});

test('old sessions stand apart, and are closed or deleted after a confirmation', async ({
  agent,
  lab,
  page
}) => {
  const create = (name: string) => agent.createSession(name, 'shell');
  const [kept, stopped, closed] = [
    await create('kept'),
    await create('stale'),
    await create('done')
  ];
  await agent.run(closed, 'head -c 3145728 /dev/zero > "$EXEC_OUTPUT_DIR/big.bin"');
  await agent.closeSession(closed);
  await agent.request('DELETE', `api/kernels/${(await agent.getSession(stopped)).kernel_id ?? ''}`);
  await lab.open();
  const group = (name: string) => lab.sidebar.getByRole('list', { name }).locator('> li');
  await expect(group('Open sessions')).toHaveText([/^kept/]);
  await expect(group('Stopped sessions')).toHaveText([/^stale/]);
  await expect(group('Closed sessions')).toHaveText([/^done.*1 run/]);

  await lab.chooseFromSessionMenu('kept', 'Open Report');
  await expect(lab.dialog).toContainText('Ask the agent for a report.');
  await lab.dismissDialog();

  // Enter chooses Cancel.
  await lab.chooseFromSessionMenu('kept', 'Delete Session');
  await expect(lab.dialog).toContainText(/Delete kept\?.*1 session is open/);
  await expect(lab.dialog.getByRole('button', { name: 'Cancel' })).toBeFocused();
  await page.keyboard.press('Enter');
  await expect(lab.dialog).toHaveCount(0);

  await lab.sidebar.getByRole('button', { name: 'Select sessions' }).click();
  await expect(lab.sidebar.getByLabel('Status')).toBeHidden();
  await lab.session('stale').getByRole('checkbox').check();
  await lab.sidebar.getByLabel('Select all: Closed sessions').check();
  await lab.sidebar.getByRole('button', { name: 'Delete…' }).click();
  await expect(lab.dialog).toContainText(/Delete 2 sessions\?.*frees about 3\.0 MiB/);
  await expect(lab.dialog.getByRole('listitem')).toHaveText([
    /^1 run/,
    /^2 recorded notebooks/,
    '1 attachment (3.0 MiB)',
    /^Checkpoints/
  ]);
  await lab.dialog.getByRole('button', { name: 'Delete Sessions' }).click();
  await expect(lab.sessions).toHaveText([/^kept/]);
  await expect.poll(() => existsSync(agent.workspacePath(closed.artifact_dir))).toBe(false);

  await agent.startJob(await create('second'), 'sleep 600', 'Wait');
  await expect(lab.session('second')).toContainText('Busy');
  await lab.sidebar.getByRole('button', { name: 'Select sessions' }).click();
  await expect(group('Open sessions')).toHaveCount(2);
  await lab.sidebar.getByLabel('Select all: Open sessions').check();
  await lab.sidebar.getByRole('button', { name: 'Close…' }).click();
  await expect(lab.dialog).toContainText(/no disk space is freed.*running now in second\./);
  await lab.dialog.getByRole('button', { name: 'Close Sessions' }).click();
  await expect(group('Closed sessions')).toHaveCount(2);
  await expect(lab.sidebar).toBeFocused();
  expect((await agent.getSession(kept)).state).toBe('closed');
});
