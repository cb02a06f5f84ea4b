/** Plays the demo script that the command line plays too. */

import type { ISession } from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';
import script from '../../jupyter_exec_agent/demo.json';
import { isApiError } from './errors';
import type { IClient } from './tokens';

/** The pause after each step, so that a person sees it arrive. */
const PAUSE_MS = 700;

/** How long one request waits for a step to end. */
const WAIT_SECS = 30;

/** Create a session with the demo's name, or with a number added if that name is taken. */
export async function createDemoSession(client: IClient): Promise<ISession> {
  for (let attempt = 1; ; attempt++) {
    const name = attempt === 1 ? script.session : `${script.session}-${attempt}`;
    try {
      return await client.createSession(name);
    } catch (error) {
      if (!isApiError(error, 'name_taken')) {
        throw error;
      }
    }
  }
}

/** Run the steps one after another, as an agent would. It stops if the person cancels one. */
export async function playDemo(
  client: IClient,
  sessionId: string,
  trans: TranslationBundle
): Promise<void> {
  for (const step of script.steps) {
    let run = await client.startRun(sessionId, step.code, `${script.label}: ${step.description}`);
    while (!run.terminal) {
      run = await client.run(run.run_id, WAIT_SECS);
    }
    if (run.status === 'cancelled') {
      return;
    }
    if (run.status !== 'completed' && !step.fails) {
      throw new Error(
        trans.__(
          'The step "%1" failed. The demo needs %2: install jupyter-exec-agent with its "demo" extra.',
          step.description,
          script.requires.join(', ')
        )
      );
    }
    await new Promise(resolve => setTimeout(resolve, PAUSE_MS));
  }
}
