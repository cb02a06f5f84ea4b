import type { ISession, IStateChoice } from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';
import { isApiError } from '../errors';
import { sessionTitle } from '../labels';
import type { IClient } from '../tokens';

/** Leaves room for the suffix within the server's 200 characters. */
const MAX_STEM_LENGTH = 160;
const MAX_ATTEMPTS = 100;

/** Fork a session as `name (fork)`, or `name (fork 2)` and so on if that is taken. */
export async function forkUnderUniqueName(
  client: IClient,
  parent: ISession,
  state: IStateChoice,
  trans: TranslationBundle
): Promise<ISession> {
  const stem = Array.from(sessionTitle(parent)).slice(0, MAX_STEM_LENGTH).join('');
  for (let attempt = 1; ; attempt++) {
    const suffix = attempt === 1 ? trans.__('(fork)') : trans.__('(fork %1)', attempt);
    try {
      return await client.fork(parent.session_id, state, `${stem} ${suffix}`);
    } catch (error) {
      if (!isApiError(error, 'name_taken') || attempt === MAX_ATTEMPTS) {
        throw error;
      }
    }
  }
}
