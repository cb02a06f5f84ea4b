/** The error that the client throws for an error reply. */

import type { IErrorBody, IRefusalDetails } from '@jupyter-exec-agent/wire';
import { PathExt } from '@jupyterlab/coreutils';
import type { TranslationBundle } from '@jupyterlab/translation';

/**
 * An error reply from the server. The message ends with the server's hint on what to do next.
 *
 * If there was no reply at all, the code is `unreachable`.
 */
export class ApiError extends Error {
  constructor(
    readonly code: string,
    /** The message without the hint. */
    readonly reason: string,
    options: ErrorOptions & Partial<Pick<IErrorBody, 'hint' | 'details'>> = {}
  ) {
    super(`${reason} ${options.hint ?? ''}`.trim(), options);
    this.details = options.details ?? null;
  }

  readonly details: IRefusalDetails | null;

  /**
   * A proxy, or a server without the extension, does not reply with our error body. The code is
   * then the HTTP status, such as `http_404`.
   */
  static async fromResponse(response: Response): Promise<ApiError> {
    const body = (await response.json().catch(() => ({}))) as Partial<IErrorBody>;
    const code = body.code ?? `http_${response.status}`;
    const message = body.message ?? `${response.status} ${response.statusText}`;
    return new ApiError(code, message, { hint: body.hint, details: body.details });
  }
}

/** Whether `error` is an error reply with this code. */
export function isApiError(error: unknown, code: string): boolean {
  return error instanceof ApiError && error.code === code;
}

/** Why a file cannot be shown. The server's words for a missing file are meant for an agent. */
export function describeFileError(error: unknown, path: string, trans: TranslationBundle): string {
  return isApiError(error, 'not_found')
    ? trans.__('%1 is no longer there. It was deleted or moved.', PathExt.basename(path))
    : (error as Error).message;
}
