import { writeFileSync } from 'node:fs';
import { expect, test } from '../support/fixtures';

test('a person verifies a session, and sees a changed attachment found out', async ({
  agent,
  lab
}) => {
  const session = await agent.create('signed');
  const run = await agent.run(
    session,
    'import os\nopen(os.environ["EXEC_OUTPUT_DIR"] + "/total.txt", "x").write("42")'
  );
  await lab.open();
  await lab.choose('signed', 'Verify Record');
  const card = lab.view.getByRole('group', { name: 'Verification' });
  await expect(card).toContainText(/The record is intact.*1 run.*1 attachment/);

  writeFileSync(
    agent.workspace('.execution_artifacts', session.session_id, run.run_id, 'total.txt'),
    '43'
  );
  await lab.clickInToolbar('Verify');
  await expect(card).toContainText(/does not verify.*total\.txt/);
  await agent.run(session, '"a later run"');
  await card.getByRole('button', { name: 'Show the run' }).click();
  await expect(lab.cells.first()).toHaveClass(/jp-mod-revealed/);
  await card.getByRole('button', { name: 'Close' }).click();
  await expect(card).toHaveCount(0);
});

test('a person replays a session, sees what differs, and cancels a replay', async ({
  agent,
  lab
}) => {
  const session = await agent.create('again');
  await agent.run(session, 'print(6 * 7)', 'Steady');
  await lab.open();
  await lab.choose('again', 'Replay Session');
  const card = lab.view.getByRole('group', { name: 'Replay' });
  await expect(card).toContainText(/The session reproduces.*Same: 1/);

  writeFileSync(agent.workspace('colour.txt'), 'red');
  await agent.run(session, 'print(open("colour.txt").read())', 'Read the colour');
  writeFileSync(agent.workspace('colour.txt'), 'blue');
  await lab.clickInToolbar('Replay');
  await expect(card).toContainText(/does not reproduce.*Same: 1.*Differs: 1.*Read the colour/);
  await expect(card.locator('pre')).toContainText(/-red\s+\+blue/);

  // The gate is open for the run, and shut for its replay.
  const gate = agent.gate();
  gate.open();
  await agent.run(session, gate.wait);
  gate.shut();
  await lab.clickInToolbar('Replay');
  await expect(card).toContainText('Replayed 2 of 3 runs');
  await card.getByRole('button', { name: 'Cancel' }).click();
  await expect(card).toContainText('The replay was cancelled');
});
