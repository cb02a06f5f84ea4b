import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { devNull } from 'node:os';
import path from 'node:path';
import { expect, test } from '../support/fixtures';
import { Listener } from '../support/listener';

const WHEEL = 'tiny-1.0-py3-none-any.whl';

/** A package index with one wheel. It answers any other path with a little JSON. */
function startIndex(folder: string): Promise<Listener> {
  const script =
    'import pathlib, sys; from tests.support.network import add_wheel; ' +
    'add_wheel(pathlib.Path(sys.argv[1]), "tiny", "1.0")';
  execFileSync('python', ['-c', script, folder], { cwd: path.join(__dirname, '../..') });
  writeFileSync(path.join(folder, 'page'), `<a href="${WHEEL}">${WHEEL}</a>`);
  return Listener.start({
    '/simple/tiny/': path.join(folder, 'page'),
    [`/simple/tiny/${WHEEL}`]: path.join(folder, 'tiny', WHEEL)
  });
}

for (const backend of ['bubblewrap', 'landlock']) {
  test(`one click gives a package, a host and a folder, and another takes the host back (${backend})`, async ({
    agent,
    lab,
    page,
    server
  }) => {
    test.slow();
    const shelf = path.join(server.root, '../shelf');
    mkdirSync(shelf, { recursive: true });
    writeFileSync(path.join(shelf, 'notes.txt'), 'from outside');
    const site = await startIndex(shelf);
    const host = new URL(site.url).host;
    const download = `import urllib.request; text = urllib.request.urlopen("${site.url}/x").read()`;
    const pipSettings = Object.keys(process.env).filter(name => name.startsWith('PIP_'));
    const env = {
      ...Object.fromEntries(pipSettings.map(name => [name, undefined])),
      PIP_CONFIG_FILE: devNull,
      PIP_INDEX_URL: `${site.url}/simple`,
      no_proxy: '*'
    };
    const accessPage = page.getByRole('region', { name: 'Agent Access' });
    try {
      await server.stop();
      await server.start({ args: [`--ExecAgentApp.isolation=${backend}`], env });
      // Not before the restart: Lab would answer the outage with a dialog that covers the page.
      await lab.open();
      const session = await agent.createSession(backend);
      await agent.runAndSave(session, 'total = 41; stream = (n for n in [1])');
      const wanted = { packages: ['Tiny'], hosts: [host], read: [shelf] };
      const answer = agent.requestAccess(session, '<b>Trust me.</b>', wanted);

      const toast = page.getByRole('alert').filter({ hasText: `${backend} asks for access` });
      await toast.getByRole('button', { name: 'Show' }).click();
      const card = accessPage.getByRole('article', { name: `Request from ${backend}` });
      await expect(card.getByRole('listitem')).toHaveText([
        /^Host.*can send what it reads.*of this machine itself/,
        /^Packagetiny.*does not change/,
        /^Read.*shelf/
      ]);
      await expect(card).toContainText('cannot be saved: stream');
      await expect(card.getByRole('blockquote')).toHaveText('<b>Trust me.</b>');
      await card.getByRole('button', { name: 'Allow for this session' }).click();
      expect((await answer).status).toBe('approved');
      await expect(card.getByRole('status')).toContainText(/Installed: tiny 1.0.*Lost:stream/);

      const read = `open(${JSON.stringify(path.join(shelf, 'notes.txt'))}).read()`;
      const code = `${download}; import tiny; [total + 1, tiny.VERSION, len(text), ${read}]`;
      expect((await agent.run(session, code)).result).toEqual([42, '1.0', 10, 'from outside']);

      const grants = accessPage.getByRole('list', { name: 'Grants' }).getByRole('listitem');
      await expect(grants).toHaveCount(3);
      await accessPage.getByRole('button', { name: `Revoke Host ${host}` }).click();
      await expect(grants).toHaveCount(2);
      await expect.poll(async () => (await agent.run(session, download)).status).toBe('failed');
      await agent.closeSession(session);
      await expect(grants).toHaveCount(0);
    } finally {
      site.close();
      await server.stop();
      await server.start();
    }
  });
}

test('a request shows in its session until it is answered, and a token can be revoked', async ({
  agent,
  lab,
  page
}) => {
  const session = await agent.createSession('asker');
  await agent.request('POST', 'exec-agent/v1/tokens', { name: 'night shift' });
  await lab.open(session.session_id);
  const answer = agent.requestAccess(session, 'For the prices.', { hosts: ['*.example.test'] });
  const card = lab.view.getByRole('article', { name: 'Request from asker' });
  await card.getByRole('textbox').fill('Use the copy.');
  await card.getByRole('textbox').press('Enter');
  await expect(lab.sidebarTab).toHaveAttribute('data-waiting', '1');
  await card.getByRole('button', { name: 'Deny' }).press('Enter');
  expect(await answer).toMatchObject({ status: 'denied', note: 'Use the copy.' });
  await expect(card).toHaveCount(0);
  await expect(lab.sidebarTab).not.toHaveAttribute('data-waiting');

  await lab.sidebar.getByRole('button', { name: 'Access', exact: true }).click();
  await page.getByRole('button', { name: 'Revoke night shift' }).click();
  await expect(page.getByRole('list', { name: 'Agent tokens' })).toHaveCount(0);
});
