import type { ISession } from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';
import script from '../../jupyter_exec_agent/demo.json';
import { isApiError } from './errors';
import type { IClient } from './tokens';

/** Long enough to see each step arrive. */
const PAUSE_MS = 700;

const WAIT_SECS = 30;

export async function createDemoSession(client: IClient): Promise<ISession> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await client.createSession(script.session + (attempt > 1 ? `-${attempt}` : ''));
    } catch (error) {
      if (!isApiError(error, 'name_taken')) {
        throw error;
      }
    }
  }
}

/** Send the steps that the command line's demo sends, as an agent would. */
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
