import { readFileSync, rmSync } from 'node:fs';
import { expect, test } from '../support/fixtures';
import { insideFrame } from '../support/lab';

const WRITE_FILES = `
import os, pathlib, pyarrow.parquet
from PIL import Image
out = pathlib.Path(os.environ["EXEC_OUTPUT_DIR"])
Image.new("RGB", (64, 48), "teal").save(out / "été #1.png")
Image.new("RGB", (64, 48), "teal").save(out / "paper.pdf")
(out / "table.csv").write_text("city,n\\nZürich,3\\n", "cp1252")
(out / "NOTES").write_text("Déjà vu", "cp1252")
pyarrow.parquet.write_table(pyarrow.table({"n": range(250)}), out / "rows.parquet")
(out / "data.json").write_text('{"answer": 42}')
(out / "page.html").write_text("<h1>Report</h1>")
(out / "weights.bin").write_bytes(bytes(range(256)))
`;

test('attachments open in viewers, and can be downloaded', async ({ agent, lab, page }) => {
  await agent.run(await agent.createSession('files'), WRITE_FILES, 'Write files');
  await lab.open();
  await lab.keepToastsOpen();
  await lab.sidebar.getByRole('button', { name: 'Show more of 8 attachments' }).click();
  const button = (name: string) => lab.sidebar.getByRole('button', { name, exact: true });

  await expect(button('Open été #1.png').locator('img')).toHaveJSProperty('naturalWidth', 64);
  await button('Open été #1.png').click();
  await expect(lab.mainWidget.locator('.jp-ImageViewer img')).toHaveJSProperty('naturalWidth', 64);
  await button('Open table.csv').click();
  await expect(lab.mainWidget.getByRole('cell', { name: 'Zürich' })).toBeVisible();
  await button('Open rows.parquet').click();
  await expect(lab.mainWidget).toContainText('Rows 1–100 of 250');
  await lab.mainWidget.getByRole('button', { name: 'Last' }).click();
  await expect(lab.mainWidget.getByRole('cell').last()).toHaveText('249');
  await button('Open NOTES').click();
  await expect(lab.mainWidget.locator('.cm-content')).toHaveText('Déjà vu');
  await button('Open data.json').click();
  await expect(lab.mainWidget.locator('.jp-RenderedJSON')).toContainText('42');
  await button('Open paper.pdf').click();
  await expect(lab.mainWidget.locator('.jp-PDFContainer')).toBeVisible();
  await button('Open page.html').click();
  await expect(insideFrame(lab.mainWidget).getByRole('heading')).toHaveText('Report');
  await expect(lab.dialog).toHaveCount(0);

  const downloaded = async (name: string) => {
    const [download] = await Promise.all([page.waitForEvent('download'), button(name).click()]);
    return readFileSync(await download.path());
  };
  expect((await downloaded('Download table.csv')).toString('latin1')).toBe('city,n\nZürich,3\n');
  // No viewer fits, so a click downloads it.
  expect(await downloaded('Open weights.bin')).toHaveLength(256);

  await button('Copy the path of data.json').click();
  const path = await page.evaluate(() => navigator.clipboard.readText());
  expect(readFileSync(agent.workspacePath(path), 'utf8')).toBe('{"answer": 42}');
  await expect(page.getByRole('alert').filter({ hasText: 'Copied the path' })).toBeVisible();

  rmSync(agent.workspacePath(path, '../weights.bin'));
  await button('Open weights.bin').click();
  await expect(lab.dialog).toContainText('weights.bin is no longer there.');
  await lab.dismissDialog();

  await lab.reloadOnceSaved('page.html');
  await expect(insideFrame(lab.mainWidget).getByRole('heading')).toHaveText('Report');
  await expect(lab.dialog).toHaveCount(0);

  // An address alone opens the file too, as after a reload that came before Lab saved its layout.
  await button('Open été #1.png').click();
  await expect(page).toHaveURL(/agent-files.*png/);
  await lab.visit(page.url().replace('/workspaces/', '/workspaces/other-'));
  await expect(lab.mainWidget.locator('.jp-ImageViewer img')).toHaveJSProperty('naturalWidth', 64);
  await expect(lab.dialog).toHaveCount(0);
});
