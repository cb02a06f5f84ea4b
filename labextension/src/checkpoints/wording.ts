/**
 * Turns what the server writes for an agent about restores into what a person needs. It is pure.
 *
 * Those texts name runs and checkpoints by id, and a person sees no ids. Some facts have no field
 * of their own, so they are read from the text. Each function copes with a text that it does not know.
 */

import type { IStatus } from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';
import { ApiError, isApiError } from '../errors';

/** Why a state cannot be restored or forked, and the saved one that comes nearest. */
export interface IUnsavedState {
  /** Null if the server knows no more than that there was no pause, or no room. */
  cause: string | null;
  nearest: { checkpointId: string; afterRunId: string } | null;
}

/** A noun, since a link with the server's "Go back to…" would look as if it did that. */
export function restoreTitle({ description }: IStatus, trans: TranslationBundle): string {
  const text = description ?? '';
  const checkpointName = /^Restore checkpoint ['"](.*)['"]$/.exec(text)?.[1];
  if (checkpointName) {
    return trans.__('Restore of “%1”', checkpointName);
  }
  if (text === 'Restore the lost variables') {
    return trans.__('Restore of lost variables');
  }
  const endsInId = /^(Go back to before run|Restore checkpoint checkpoint)-\w+$/.test(text);
  return endsInId || !text ? trans.__('Restore of earlier variables') : text;
}

/** The state that a restore brought back, from the comment that is its code. Null if it does not say. */
export function restoredState(code: string): { afterRunId: string | null } | null {
  const match = /as they were after (run-\w+)|as in a new kernel/.exec(code);
  return match && { afterRunId: match[1] ?? null };
}

/** The notice `not_restored`, without the ids of the runs that made the variables. */
export function withoutRunIds(message: string): string {
  return message.replace(/, from run-\w+/g, '');
}

/** Null if the error is about something else. */
export function unsavedState(error: unknown): IUnsavedState | null {
  if (!(error instanceof ApiError) || error.code !== 'not_found') {
    return null;
  }
  const match = /(?:was not saved|that it lost)\.(.*?)(?: The nearest | No earlier one |$)/s.exec(
    error.reason
  );
  if (!match) {
    return null;
  }
  const cause = match[1]?.trim();
  const [, checkpointId, afterRunId] =
    /nearest checkpoint is (checkpoint-\w+), after (run-\w+)/.exec(error.reason) ?? [];
  return {
    cause: cause && !cause.includes('not idle long enough') ? cause : null,
    nearest: checkpointId && afterRunId ? { checkpointId, afterRunId } : null
  };
}

/** Whether a package has changed, so that the variables that do not need it could be restored. */
export function allowsPartialRestore(error: unknown): error is ApiError {
  return (
    error instanceof ApiError &&
    error.code === 'checkpoint_unusable' &&
    error.hint.includes('partial=true')
  );
}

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
