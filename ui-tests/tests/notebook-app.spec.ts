import { expect, test } from '../support/fixtures';
import { insideFrame } from '../support/lab';

test(
  'Jupyter Notebook has the sidebar, the session view and the viewers',
  { tag: '@compatibility' },
  async ({ agent, lab, page }) => {
    const session = await agent.createSession('classic');
    await lab.openNotebookApp();
    await lab.openView('classic');
    await agent.run(
      session,
      'from PIL import Image\nprint("live")\nImage.new("RGB", (64, 48))',
      'Draw'
    );
    await expect(lab.cell('Draw').locator('.jp-RenderedText')).toHaveText('live');

    const inNewTab = async (action: Promise<void>) =>
      (await Promise.all([page.waitForEvent('popup'), action]))[0];
    const viewer = await inNewTab(
      lab.sidebar.getByRole('button', { name: /^Open .*\.png/ }).click()
    );
    await expect(viewer.locator('.jp-ImageViewer img')).toHaveJSProperty('naturalWidth', 64);
    await viewer.close();

    await agent.run(
      session,
      'display({"text/html": "<p></p><script>document.body.append(6 * 7)</script>"}, raw=True)',
      'Script'
    );
    await expect(insideFrame(lab.cell('Script')).locator('body')).toContainText('42');
    const report = await inNewTab(lab.chooseFromSessionMenu('classic', 'Open Report'));
    await expect(insideFrame(report.locator('#main')).locator('img')).toHaveJSProperty(
      'naturalWidth',
      64
    );
    await report.close();

    const record = await inNewTab(lab.chooseFromSessionMenu('classic', 'Open Recorded Notebook'));
    await expect(record.getByText('Read-only record')).toBeVisible();
    expect(await agent.request('GET', 'api/sessions')).toEqual([]);
  }
);
