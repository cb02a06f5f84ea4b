/** Prints the figures of docs/lab.md. It is no part of the test suite, since it is timed. */

import type { Page } from '@playwright/test';
import { expect, test } from '../support/fixtures';

const SESSIONS = 200;
const RUNS = 5000;
const SAMPLES = 40;

/** Milliseconds from the start of the action to the frame in which the text is shown. */
async function timeUntil(
  page: Page,
  selector: string,
  text: string,
  action: () => Promise<unknown>
) {
  const watch = await page.evaluateHandle(
    ({ selector, text }) => ({
      shown: new Promise<number>(resolve => {
        const check = () =>
          [...document.querySelectorAll(selector)].some(node => node.textContent.includes(text))
            ? resolve(Date.now())
            : requestAnimationFrame(check);
        check();
      })
    }),
    { selector, text }
  );
  const start = Date.now();
  await action();
  return (await watch.evaluate(({ shown }) => shown)) - start;
}

function report(what: string, times: number[]): void {
  const quantile = (share: number) =>
    Math.round(times.toSorted((a, b) => a - b)[Math.ceil(share * times.length) - 1] ?? 0);
  console.log(
    `${what}: median ${quantile(0.5)} ms, 95% ${quantile(0.95)} ms, worst ${quantile(1)} ms (n=${times.length})`
  );
}

test(`${SESSIONS} sessions and ${RUNS} runs`, async ({ agent, lab, page }) => {
  for (let n = 1; n < SESSIONS; n++) {
    await agent.closeSession(await agent.createSession(`session-${n}`));
  }
  const session = await agent.createSession('big');
  for (let n = 1; n <= RUNS; n++) {
    await agent.run(session, `print(${n})`, `Step ${n}`);
  }
  await lab.open();
  const output = '.jp-ExecAgent-output';
  report('Open the session view', [
    await timeUntil(page, output, `${RUNS}`, () => lab.openView('big'))
  ]);

  for (const [what, selector] of [
    ['Request sent to row in the sidebar', '.jp-ExecAgent-run'],
    ['Request sent to output in the timeline', output]
  ] as const) {
    const times = [];
    for (let n = 0; n < SAMPLES; n++) {
      const text = `${what} ${n}.`;
      times.push(
        await timeUntil(page, selector, text, () => agent.run(session, `print("${text}")`, text))
      );
      await expect(lab.cell(text).locator(output)).toBeVisible();
    }
    report(what, times);
  }

  const frames = await page.evaluateHandle(() => {
    const gaps: number[] = [];
    let last = performance.now();
    const count = (now: number) => {
      gaps.push(now - last);
      last = now;
      requestAnimationFrame(count);
    };
    requestAnimationFrame(count);
    return gaps;
  });
  for (let n = 0; n < 500; n++) {
    await agent.run(session, `print(${n})`, `Burst ${n}`);
  }
  await expect(lab.cell('Burst 499')).toBeInViewport();
  report('Time between frames during 500 runs back to back', await frames.jsonValue());
  console.log(`Elements in both panels: ${await page.locator('.jp-ExecAgent *').count()}`);
});
