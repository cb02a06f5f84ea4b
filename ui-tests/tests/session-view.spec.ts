import { expect, test } from '../support/fixtures';
import { insideFrame } from '../support/lab';

test('the timeline shows code, live output, errors, notices and variables', async ({
  agent,
  lab
}) => {
  const session = await agent.createSession('work');
  await lab.open();
  await lab.openView('work');

  const gate = agent.createGate();
  const running = agent.run(
    session,
    `import sys\nprint("first", flush=True)\n${gate.waitCode}\nprint("second")`,
    'Stream'
  );
  const stream = lab.cell('Stream').locator('.jp-RenderedText');
  await expect(stream).toHaveText('first');
  await expect(lab.cell('Stream').getByRole('img', { name: 'Running' })).toBeVisible();
  await expect(lab.cell('Stream').locator('code span').first()).toHaveText('import');
  gate.open();
  await running;
  await expect(stream).toHaveText('first\nsecond');

  await lab.clickToolbarButton('Variables');
  await agent.run(
    session,
    'import pandas as pd\ntowns = pd.DataFrame({"name": ["Lyon", "Metz"]})\ntowns',
    'Table'
  );
  await expect(lab.cell('Table').getByRole('cell', { name: 'Metz' })).toBeVisible();
  await expect(lab.view.getByRole('group', { name: 'Variables' })).toContainText(
    /towns.*DataFrame.*2 × 1/
  );

  await agent.runAndSave(session, '{}["missing"]', 'Fail');
  await lab.runButton('work', 'Fail').click();
  // A click on the newest run makes the timeline follow again, unless a newer one comes first.
  await expect(lab.view.getByRole('button', { name: 'Jump to the latest' })).toBeHidden();
  await expect(lab.cell('Fail').locator('.jp-RenderedText')).toContainText('KeyError');
  await agent.run(session, 'import os; os._exit(1)', 'Crash');
  await expect(lab.cell('Crash')).toContainText('Its variables are gone');
  const [notice] = (await agent.run(session, '1', 'After')).notices;
  await expect(lab.cell('After').getByRole('note')).toHaveText([
    notice?.message ?? 'a notice',
    /can be brought back/
  ]);
});

test('a click on a run that is still running shows it, and does not cancel it', async ({
  agent,
  lab
}) => {
  const session = await agent.createSession('work');
  const gate = agent.createGate();
  await lab.open();
  const running = agent.run(session, gate.waitCode, 'Wait');
  await expect(lab.runs('work').getByRole('button', { name: 'Cancel' })).toBeVisible();
  await lab.runButton('work', 'Wait').click();
  await expect(lab.cell('Wait')).toBeVisible();
  gate.open();
  await running;
  await expect(lab.cell('Wait').getByRole('img', { name: 'Completed' })).toBeVisible();
});

test('summaries come first in their run and as a card, once they are written', async ({
  agent,
  lab
}) => {
  const session = await agent.createSession('report');
  await agent.run(session, '1', 'Plain');
  await lab.open();
  await lab.openView('report');
  await expect(lab.cell('Plain').locator('.jp-RenderedText')).toHaveText('1');
  await expect(lab.view.getByRole('complementary')).toBeHidden();

  await agent.run(
    session,
    `
import os, pathlib
from PIL import Image
print("printed before")
Image.new("RGB", (40, 30)).save(os.environ["EXEC_OUTPUT_DIR"] + "/dot.png")
pathlib.Path(os.environ["EXEC_TASK_SUMMARY"]).write_text("**Run** summary ![dot](dot.png)")
pathlib.Path(os.environ["EXEC_SESSION_SUMMARY"]).write_text("## Findings\\n[The dot](dot.png)");`,
    'Summarize'
  );
  const outputs = lab.cell('Summarize').locator('.jp-OutputArea-output');
  await expect(outputs).toHaveText(['Run summary', 'printed before']);
  await expect(outputs.getByAltText('dot')).toHaveJSProperty('naturalWidth', 40);
  const card = lab.view.getByRole('group', { name: 'Summary' });
  await expect(card.getByRole('heading', { name: 'Findings' })).toBeVisible();
  await card.getByRole('link', { name: 'The dot' }).click();
  await expect(lab.mainWidget.locator('.jp-ImageViewer img')).toHaveJSProperty('naturalWidth', 40);
});

test('long output shows its end, and leaves its run in sight', async ({ agent, lab }) => {
  const session = await agent.createSession('long');
  await agent.run(session, 'for n in range(1500): print(n)', 'Count');
  await lab.open(session.session_id);
  const output = lab.cell('Count').locator('.jp-ExecAgent-output');
  await expect(output).toContainText('1499');
  await expect(lab.cell('Count').locator('header')).toBeInViewport();
  const hidden = await output.evaluate(node => {
    const [box, text] = [node, node.querySelector('pre')].map(it => it?.getBoundingClientRect());
    return box && text && { start: text.top < box.top, end: text.bottom > box.bottom + 1 };
  });
  expect(hidden).toEqual({ start: true, end: false });
});

test('the timeline follows, stays put after a scroll up, pages, and never takes focus', async ({
  agent,
  lab,
  page
}) => {
  const session = await agent.createSession('long');
  let count = 0;
  const runMore = async (more: number) => {
    for (let n = 0; n < more; n++) {
      count++;
      await agent.run(session, `print("output", ${count})`, `Step ${count}`);
    }
  };
  const output = (step: number) =>
    lab.cell(`Step ${step}`).getByText(`output ${step}`, { exact: true });
  await runMore(45);
  await lab.open();
  await lab.openView('long');
  await expect(output(45)).toBeInViewport();
  await expect(lab.cells).toHaveCount(20);
  await expect(lab.runs('long')).toHaveCount(10);

  const filter = lab.search;
  await filter.focus();
  await runMore(5);
  await expect(output(50)).toBeInViewport();
  await expect(filter).toBeFocused();

  await lab.timeline.hover();
  await page.mouse.wheel(0, -10_000);
  await expect(output(31)).toBeInViewport();
  await runMore(90);
  await expect(lab.timeline.getByRole('button', { name: 'Show later runs' })).toBeAttached();
  await expect(lab.cells).toHaveCount(100);
  await expect(output(31)).toBeInViewport();

  await lab.timeline.getByRole('button', { name: 'Show earlier runs' }).click();
  await expect(lab.cells.first()).toHaveAccessibleName('Step 11');
  await expect(output(31)).toBeInViewport();

  await lab.view.getByRole('button', { name: 'Jump to the latest' }).click();
  await expect(output(140)).toBeInViewport();
  await expect(lab.runs('long').first()).toContainText('Step 140');
  for (const shown of [20, 30]) {
    await lab.sidebar.getByRole('button', { name: 'Show earlier runs' }).click();
    await expect(lab.runs('long')).toHaveCount(shown);
  }
  await lab.runButton('long', 'Step 115').click();
  await expect(output(115)).toBeInViewport();
});

test('markup from an agent stays text, or is removed', async ({ agent, lab, page }) => {
  const attack = '<img src=x onerror=top.hacked=1>';
  const html = `${attack}<script>top.hacked=1</script><a href="javascript:top.hacked=1">link</a><p>harmless</p>`;
  const svg =
    '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.hacked=1"><script>top.hacked=1</script></svg>';
  const session = await agent.createSession(attack);
  await lab.open();
  await lab.keepToastsOpen();
  await lab.openView(attack);
  await agent.startJob(
    session,
    `
import os, pathlib
from IPython.display import HTML, Javascript, Markdown, SVG, display
html, svg = ${JSON.stringify(html)}, ${JSON.stringify(svg)}
for name in "EXEC_TASK_SUMMARY", "EXEC_SESSION_SUMMARY":
    pathlib.Path(os.environ[name]).write_text(html + "\\n\\n[link](javascript:top.hacked=1)")
out = pathlib.Path(os.environ["EXEC_OUTPUT_DIR"])
(out / "page.html").write_text(html)
(out / "drawing.svg").write_text(svg)
display(HTML(html), Markdown(html), SVG(svg), Javascript("top.hacked=1"))
print(html)`,
    attack
  );

  await expect(page.getByRole('alert').filter({ hasText: attack })).toBeVisible();
  await expect(lab.runs(attack)).toContainText(attack);
  await expect(page.getByRole('tab', { name: attack })).toBeVisible();
  await expect(lab.cell(attack).locator('.jp-RenderedImage img')).toHaveJSProperty(
    'naturalWidth',
    9
  );
  await expect(lab.cell(attack).locator('.jp-RenderedText').last()).toContainText(html);
  await expect(lab.view.getByRole('group', { name: 'Summary' })).toContainText('link');
  await expect(lab.view.getByText('harmless', { exact: true }).first()).toBeAttached();
  await expect(
    page.locator('#main').locator('script, [onerror], [onload], [href^="javascript:"]')
  ).toHaveCount(0);

  const open = (name: string) =>
    page.locator('.jp-ExecAgent-view').getByLabel(`Open ${name}`).dispatchEvent('click');
  await open('drawing.svg');
  await expect(lab.mainWidget.locator('.jp-ImageViewer img')).toHaveJSProperty('naturalWidth', 9);
  await open('page.html');
  await expect(insideFrame(lab.mainWidget).getByText('harmless')).toBeVisible();
  expect(await page.evaluate(() => 'hacked' in window)).toBe(false);
});
