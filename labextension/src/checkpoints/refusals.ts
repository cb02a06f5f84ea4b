import type { TranslationBundle } from '@jupyterlab/translation';
import { ApiError, isApiError } from '../errors';

/** Why a save, a restore or a fork was refused. The server's hint names calls, so it is left out. */
export function describeRefusal(error: unknown, trans: TranslationBundle): string {
  if (isApiError(error, 'session_busy')) {
    return trans.__('Code is running in this session. Wait until it ends, or cancel it.');
  }
  if (isApiError(error, 'session_closed')) {
    return trans.__('This session is closed. Fork it to use its saved variables.');
  }
  if (isApiError(error, 'too_many_sessions')) {
    return trans.__('The server allows no more open sessions. Close one, and try again.');
  }
  return error instanceof ApiError ? error.reason : (error as Error).message;
}
