import { writeFileSync } from 'node:fs';
import { expect, test } from '../support/fixtures';

test('a person verifies a session, and is shown an attachment that was changed', async ({
  agent,
  lab
}) => {
  const session = await agent.createSession('signed');
  const run = await agent.run(
    session,
    'import os\nopen(os.environ["EXEC_OUTPUT_DIR"] + "/total.txt", "x").write("42")'
  );
  await lab.open();
  await lab.chooseFromSessionMenu('signed', 'Verify Record');
  const card = lab.view.getByRole('group', { name: 'Verification' });
  await expect(card).toContainText(/The record is intact.*1 run.*1 attachment/);

  writeFileSync(
    agent.workspacePath('.execution_artifacts', session.session_id, run.run_id, 'total.txt'),
    '43'
  );
  await lab.clickToolbarButton('Verify');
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
  const session = await agent.createSession('again');
  await agent.run(session, 'print(6 * 7)', 'Steady');
  await lab.open();
  await lab.chooseFromSessionMenu('again', 'Replay Session');
  const card = lab.view.getByRole('group', { name: 'Replay' });
  await expect(card).toContainText(/The session reproduces.*Same: 1/);

  writeFileSync(agent.workspacePath('colour.txt'), 'red');
  await agent.run(session, 'print(open("colour.txt").read())', 'Read the colour');
  writeFileSync(agent.workspacePath('colour.txt'), 'blue');
  await lab.clickToolbarButton('Replay');
  await expect(card).toContainText(/does not reproduce.*Same: 1.*Differs: 1.*Read the colour/);
  await expect(card.locator('pre')).toContainText(/-red\s+\+blue/);

  // The gate is open for the run, and closed for its replay.
  const gate = agent.createGate();
  gate.open();
  await agent.run(session, gate.waitCode);
  gate.close();
  await lab.clickToolbarButton('Replay');
  await expect(card).toContainText('Replayed 2 of 3 runs');
  await card.getByRole('button', { name: 'Cancel' }).click();
  await expect(card).toContainText('The replay was cancelled');
});
