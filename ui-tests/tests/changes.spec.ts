import type { ISession } from '@jupyter-exec-agent/wire';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from '../support/fixtures';

const UNCHANGED = Array.from({ length: 30 }, (_, n) => `RATE_${n} = ${n}\n`).join('');
const PRICES = `${UNCHANGED}\n\ndef total(prices, discount):\n    return sum(prices) + discount\n`;

test(
  'a person reviews the diffs of a project session, and reverts a file and a run',
  { tag: '@compatibility' },
  async ({ agent, lab, page, server }) => {
    const inShop = (name: string) => path.join(server.root, 'shop', name);
    const read = (name: string) => readFileSync(inShop(name), 'utf8');
    rmSync(inShop(''), { recursive: true, force: true });
    mkdirSync(inShop(''));
    writeFileSync(inShop('prices.py'), PRICES);
    writeFileSync(inShop('notes.txt'), 'Mine');
    writeFileSync(inShop('stock.csv'), 'a,b');
    const body = { name: 'fix', project: true };
    const session = await agent.request<ISession>('POST', 'exec-agent/v1/sessions', body);
    await lab.open(session.session_id);
    const answer = agent.requestAccess(session, 'To fix it.', { write: ['shop'] });
    await lab.view.getByRole('button', { name: 'Allow for this session' }).click();
    await answer;

    await agent.request('POST', 'exec-agent/v1/tools/edit_file', {
      ...{ session_id: session.session_id, root: 'project', path: 'shop/prices.py' },
      ...{ old: '+ discount', new: '- discount  # <img src=x>' }
    });
    const edit = lab.cell('Edit shop/prices.py');
    await expect(edit.locator('.cm-deletedChunk')).toHaveText(/sum\(prices\) \+ discount/);
    await expect(edit.locator('.cm-changedLine')).toHaveText(/- discount {2}# <img src=x>/);
    await expect(edit).toContainText('unchanged lines');

    const code = '!cd shop; rm stock.csv; echo Theirs > notes.txt; touch "<b>new"';
    await agent.run(session, code, 'Tidy up');
    const listed = lab.cell('Tidy up').getByRole('list', { name: 'Changed files' });
    await expect(listed.getByRole('listitem')).toHaveText([
      'Added shop/<b>new project',
      'Modified shop/notes.txt project',
      'Deleted shop/stock.csv project'
    ]);
    await listed.getByRole('button', { name: 'stock.csv' }).click();
    const view = page.getByRole('region', { name: 'Changes in fix' });
    await expect(view.locator('.cm-deletedChunk')).toHaveText('a,b');

    // The person's own edit survives, and the session need not be open.
    writeFileSync(inShop('notes.txt'), 'Mine again');
    await agent.closeSession(session);
    await view.getByRole('button', { name: 'Revert this run' }).click();
    await lab.dialog.getByRole('button', { name: 'Revert' }).click();
    const outcome = view.getByRole('region', { name: 'Revert' });
    await expect(outcome).toContainText(/2 files were reverted.*1 file was left.*notes.txt/);
    expect([read('stock.csv'), read('notes.txt')]).toEqual(['a,b', 'Mine again']);
    expect(existsSync(inShop('<b>new'))).toBe(false);

    await view.getByRole('button', { name: 'Show all runs' }).click();
    const files = view.getByRole('navigation').getByRole('button');
    await expect(files).toHaveText([/notes.txt/, /prices.py project \+1 −1/]);
    await files.last().click();
    await view.getByRole('button', { name: 'Revert this file' }).click();
    await expect(files).toHaveText([/notes.txt/]);
    expect(read('prices.py')).toBe(PRICES);
    await outcome.getByRole('button', { name: 'Undo' }).click();
    await expect(files).toHaveCount(2);
    expect(read('prices.py')).toContain('- discount');
  }
);

test('going back to before a run can revert its files too', async ({ agent, lab }) => {
  const session = await agent.createSession('study');
  await agent.runAndSave(session, "a = 1; open('kept.txt', 'w').write('1')", 'Load');
  await agent.runAndSave(session, "a = 2; open('kept.txt', 'w').write('2')", 'Mistake');
  await lab.open(session.session_id);
  await lab.cell('Mistake').getByRole('button', { name: 'Go back to before' }).click();
  await lab.dialog.getByLabel('Also revert their files').check();
  await lab.dialog.getByRole('button', { name: 'Go Back' }).click();
  await expect(lab.view).toContainText('1 file was reverted');
  expect((await agent.run(session, "[a, open('kept.txt').read()]")).result).toEqual([1, '1']);
});
