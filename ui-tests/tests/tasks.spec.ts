import { expect, test } from '../support/fixtures';

test('a person hands over a task, watches its attempts, and cancels another', async ({
  lab,
  page
}) => {
  await lab.open();
  const start = async (...lines: string[]) => {
    await lab.sidebar.getByRole('button', { name: 'New task' }).click();
    await expect(lab.dialog.getByLabel('What should scripted write')).toBeFocused();
    await page.keyboard.type(lines.join('\n'));
    await lab.dialog.getByRole('button', { name: 'Start' }).click();
  };

  await lab.keepToastsOpen();
  await start(' ');
  await expect(lab.dialog).toContainText('Describe the task first.');
  await lab.dismissDialog();

  await start('Write add(a, b).', '<b>Test</b> it.');
  // The first task has to load the model's library.
  await lab.view.waitFor({ timeout: 90_000 });
  const task = lab.view.getByRole('region', { name: 'Task' });
  await expect(task).toContainText(/Task completed.*<b>Test<\/b> it\./s);
  await expect(task).toContainText(/Iteration 2 of 10.*300 tokens.*2 passed, 0 failed/);
  await expect(lab.cell('Attempt 1')).toBeAttached();
  await expect(lab.cell('Attempt 2')).toBeAttached();

  await expect(page.getByRole('alert').filter({ hasText: 'Task · Completed' })).toBeVisible();
  await expect(lab.sidebarTab).toHaveAttribute('data-waiting', '1');
  await lab.sidebar.getByRole('button', { name: 'Mark all seen' }).click();
  await expect(lab.sidebarTab).not.toHaveAttribute('data-waiting');

  await start('Now stall.');
  const stalled = lab.sidebar
    .getByRole('region', { name: 'Task' })
    .filter({ hasText: 'Now stall.' });
  await expect(stalled).toContainText('Waiting for the model');
  await stalled.getByRole('button', { name: 'Cancel task' }).click();
  await expect(stalled).toContainText('Task cancelled');
});
