import { readFileSync } from 'node:fs';
import { expect, test } from '../support/fixtures';

const WRITE_FILES = `
import os, pathlib
from PIL import Image
out = pathlib.Path(os.environ["EXEC_OUTPUT_DIR"])
Image.new("RGB", (64, 48), "teal").save(out / "été #1.png")
Image.new("RGB", (64, 48), "teal").save(out / "paper.pdf")
(out / "table.csv").write_text("city,n\\nLyon,3\\n")
(out / "data.json").write_text('{"answer": 42}')
(out / "page.html").write_text("<h1>Report</h1>")
(out / "weights.bin").write_bytes(bytes(range(256)))
`;

test('attachments open in the viewers of Lab, and can be downloaded', async ({
  agent,
  lab,
  page
}) => {
  await agent.run(await agent.createSession('files'), WRITE_FILES, 'Write files');
  await lab.open();
  await lab.sidebar.getByRole('button', { name: 'Show more of 6 attachments' }).click();
  const button = (name: string) => lab.sidebar.getByRole('button', { name, exact: true });

  await expect(button('Open été #1.png').locator('img')).toHaveJSProperty('naturalWidth', 64);
  await button('Open été #1.png').click();
  await expect(lab.mainWidget.locator('.jp-ImageViewer img')).toHaveJSProperty('naturalWidth', 64);
  await button('Open table.csv').click();
  await expect(lab.mainWidget.locator('.jp-CSVViewer canvas').first()).toBeVisible();
  await button('Open data.json').click();
  await expect(lab.mainWidget.locator('.jp-RenderedJSON')).toContainText('42');
  await button('Open paper.pdf').click();
  await expect(lab.mainWidget.locator('.jp-PDFContainer')).toBeVisible();
  await button('Open page.html').click();
  await expect(lab.mainWidget.frameLocator('iframe').getByRole('heading')).toHaveText('Report');
  await expect(lab.dialog).toHaveCount(0);

  const downloaded = async (name: string) => {
    const [download] = await Promise.all([page.waitForEvent('download'), button(name).click()]);
    return readFileSync(await download.path());
  };
  expect(String(await downloaded('Download table.csv'))).toBe('city,n\nLyon,3\n');
  // No viewer fits, so a click downloads it.
  expect(await downloaded('Open weights.bin')).toHaveLength(256);

  await button('Copy the path of data.json').click();
  const path = await page.evaluate(() => navigator.clipboard.readText());
  expect(readFileSync(agent.workspacePath(path), 'utf8')).toBe('{"answer": 42}');

  await lab.reloadOnceSaved('page.html');
  await expect(lab.mainWidget.frameLocator('iframe').getByRole('heading')).toHaveText('Report');
  await expect(lab.dialog).toHaveCount(0);
});
