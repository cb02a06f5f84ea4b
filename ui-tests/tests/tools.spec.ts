import { expect, test } from '../support/fixtures';

test('a message waits until it is seen, tool calls are shown, and a person replies', async ({
  agent,
  lab,
  page
}) => {
  const session = await agent.createSession('courier');
  await lab.open();
  await page.sidebar.close('left');
  await agent.run(
    session,
    `
import agent_tools
agent_tools.call("set_state", state="<b>waiting</b> for an answer")
agent_tools.call("send_message", to="user", subject="Which year?", body="<i>2008</i> or 2009?")`,
    'Ask'
  );
  const toast = page.getByRole('alert').filter({ hasText: 'Message from courier: Which year?' });
  await expect(toast).toBeVisible();
  await expect(lab.sidebarTab).toHaveAttribute('data-waiting', '1');

  await lab.waitForSavedLayout(/"left": ?\{\s*"collapsed": ?true/);
  // Lab waits 200 to 500 ms for other windows before it builds the sidebar. Make that longer, so
  // that the message loads first.
  await page.addInitScript(() => {
    const wait = window.setTimeout;
    window.setTimeout = ((callback: () => void, ms = 0, ...args: unknown[]) => {
      const hasSidebar = document.querySelector('[data-id=jp-exec-agent-sidebar]') !== null;
      return wait(callback, !hasSidebar && ms >= 200 && ms < 500 ? 2000 : ms, ...args);
    }) as typeof wait;
  });
  await lab.reload();
  await expect(lab.sidebarTab).toHaveAccessibleName(/1 waiting for you/);
  await lab.runFromPalette('Show Agent Sessions');
  await expect(lab.sidebar.getByRole('list', { name: 'Waiting for you' })).toContainText('<i>2008');
  await expect(lab.session('courier')).toContainText('<b>waiting</b> for an answer');
  await toast.getByRole('button', { name: 'Show' }).click();
  await expect(lab.sidebarTab).not.toHaveAttribute('data-waiting');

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

  const next = await agent.run(session, '1', 'Next');
  expect(next.notices.map(notice => notice.code)).toEqual(['mail_waiting']);
  await lab.reloadOnceSaved(session.session_id);
  await expect(lab.cell('Next').locator('.jp-RenderedText')).toHaveText('1');
  await expect(lab.timeline.getByRole('note')).toHaveCount(0);
  await expect(lab.sidebarTab).not.toHaveAttribute('data-waiting');
  const inbox = await agent.run(session, 'agent_tools.call("read_inbox")');
  expect(JSON.stringify(inbox.result)).toContain('Take 2009.');
});
