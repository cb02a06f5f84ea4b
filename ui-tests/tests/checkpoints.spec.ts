import { expect, test } from '../support/fixtures';

test('a person goes back, saves a checkpoint, restores after a crash, and forks', async ({
  agent,
  lab
}) => {
  const card = (name: string) => lab.view.getByRole('group', { name, exact: true });
  const goBack = async (run: string) => {
    await lab.cell(run).getByRole('button', { name: 'Go back to before this run' }).click();
    await lab.dialog.getByRole('button', { name: 'Go Back' }).click();
  };
  const session = await agent.createSession('study');
  await agent.runAndSave(session, 'a = 1; numbers = (n for n in "ab")', 'Load');
  await agent.runAndSave(session, 'a = 2', 'Mistake');
  await lab.open(session.session_id);

  await goBack('Mistake');
  await expect(card('Restore')).toContainText(/1 variable came back.*numbers was left as it is/);
  await expect(lab.cells.last()).toContainText(
    /how they were after Load.*Not restored:numbers was left/
  );
  await expect(lab.cells.last()).not.toContainText(/No code ran|run-/);
  await expect(lab.cells.filter({ hasText: 'Undone' })).toHaveText([/^\s*Mistake/]);
  await expect(lab.runs('study').filter({ hasText: 'Undone' })).toHaveText([/Mistake/]);
  await card('Restore').getByRole('button', { name: 'Undo' }).click();
  await expect(lab.cells.filter({ hasText: 'Undone' })).toHaveText([/^\s*Restore of earlier/]);
  await expect(lab.runs('study').filter({ hasText: 'Undone' })).toHaveText([/Restore of earlier/]);
  const told = await agent.runAndSave(session, 'a', 'Look');
  expect(told).toMatchObject({ result: 2, notices: [{ code: 'human_activity' }] });

  await lab.clickToolbarButton('Checkpoints');
  await card('Checkpoints').getByRole('textbox').fill('<b>good</b>');
  await card('Checkpoints').getByRole('textbox').press('Enter');
  const named = card('Checkpoints').getByRole('listitem', { name: '<b>good</b>' });
  await expect(named).toContainText(/<b>good<\/b>After Look1 variable.*1 was not saved/);

  await agent.run(session, 'import os; os._exit(1)', 'Crash');
  const banner = lab.view.getByRole('region', { name: 'Lost variables' });
  const offer = lab.cell('Crash').getByRole('button', { name: 'Restore' });
  await expect(offer).toBeVisible();
  await banner.getByRole('button', { name: 'Restore' }).click();
  await expect(banner.or(offer)).toHaveCount(0);
  await expect(lab.cell('Restore of lost variables')).toContainText('how they were after Look');
  expect((await agent.run(session, 'a')).result).toBe(2);

  await named.getByRole('button', { name: 'Delete' }).click();
  await lab.dialog.getByRole('button', { name: 'Delete Checkpoint' }).click();
  await expect(named).toHaveCount(0);

  // Nothing was saved after the crash, so the fork starts from the checkpoint before it.
  await agent.closeSession(session);
  await expect(lab.timeline.getByRole('button', { name: 'Go back to before' })).toHaveCount(0);
  await lab.cell('Crash').getByRole('button', { name: 'Fork from here' }).click();
  await expect(lab.dialog).toContainText('The nearest checkpoint is from after “Look”');
  await lab.dialog.getByRole('button', { name: 'Use That Checkpoint' }).click();
  await expect(card('Fork')).toContainText('1 variable was copied');
  await expect(lab.view).toContainText(/Forked from study.*after Look/);
  await expect(lab.session('study (fork)')).toContainText('Forked from study');

  await lab.chooseFromSessionMenu('study', 'Delete Session');
  await expect(lab.dialog).toContainText(/Checkpoints and earlier versions of files \(\d/);
  await lab.dialog.getByRole('button', { name: 'Delete Session' }).click();
  await expect(lab.view).toContainText('Forked from a session that was deleted');
});
