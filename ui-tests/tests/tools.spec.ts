import { expect, test } from '../support/fixtures';

test('tool calls, the stated state and mail are shown, and a person replies', async ({
  agent,
  lab
}) => {
  const session = await agent.createSession('courier');
  await lab.open();
  await agent.run(
    session,
    `
import agent_tools
agent_tools.call("set_state", state="<b>waiting</b> for an answer")
agent_tools.call("send_message", to="user", subject="Which year?", body="<i>2008</i> or 2009?")`,
    'Ask'
  );
  await expect(lab.session('courier')).toContainText('<b>waiting</b> for an answer');
  await lab.session('courier').getByRole('button', { name: '1 message' }).click();

  await lab.cell('Ask').getByText('2 tool calls').click();
  await expect(lab.cell('Ask').getByRole('row')).toHaveText([
    /^Tool/,
    /^set_state\s*OK/,
    /^send_message\s*OK/
  ]);

  const card = lab.view.getByRole('group', { name: 'Messages' });
  await card.getByRole('textbox').fill('Take 2009.');
  await card.getByRole('button', { name: 'Send' }).click();
  await expect(card.getByRole('article')).toHaveText([
    /^Person.*Take 2009\.$/,
    /^Agent.*Which year\?<i>2008<\/i> or 2009\?$/
  ]);
  await expect(card.getByRole('textbox')).toHaveValue('');
  const inbox = await agent.run(session, 'agent_tools.call("read_inbox")');
  expect(JSON.stringify(inbox.result)).toContain('Take 2009.');
});
