import { PathExt } from '@jupyterlab/coreutils';
import type { Contents, ServerConnection } from '@jupyterlab/services';
import type { TranslationBundle } from '@jupyterlab/translation';
import { Signal } from '@lumino/signaling';
import { MAX_VIEWED_BYTES } from '../drawing/files';
import { toDataUrl } from '../drawing/dataurl';
import { describeFileError } from '../errors';
import type { IClient } from '../tokens';

/** The prefix of a document's path. Saved layouts refer to it. */
export const DRIVE_NAME = 'agent-files';

/**
 * The workspace as a read-only drive.
 *
 * Attachments live in a dot-folder, which Jupyter's contents API hides. Through this drive every
 * viewer that Lab has can open them.
 */
export class WorkspaceDrive implements Contents.IDrive {
  constructor(
    private readonly _client: IClient,
    readonly serverSettings: ServerConnection.ISettings,
    private readonly _trans: TranslationBundle
  ) {}

  readonly name = DRIVE_NAME;
  readonly fileChanged = new Signal<this, Contents.IChangedArgs>(this);
  isDisposed = false;

  dispose(): void {
    this.isDisposed = true;
    Signal.clearData(this);
  }

  async get(path: string, options: Contents.IFetchOptions = {}): Promise<Contents.IModel> {
    const format = options.type === 'notebook' ? 'json' : (options.format ?? 'text');
    const isText = format !== 'base64' && options.content !== false;
    const request = isText ? this._client.text(path) : this._client.file(path);
    const response = await request.catch((cause: unknown) => {
      throw new Error(describeFileError(cause, path, this._trans), { cause });
    });
    const modified = new Date(response.headers.get('Last-Modified') ?? Date.now()).toISOString();
    let content: unknown = null;
    if (options.content === false) {
      await response.body?.cancel();
    } else {
      content = await decode(await this._readWithinLimit(response), format);
    }
    return {
      name: PathExt.basename(path),
      path,
      type: options.type ?? 'file',
      writable: false,
      created: modified,
      last_modified: modified,
      mimetype: response.headers.get('Content-Type')?.split(';')[0] ?? '',
      format,
      content
    };
  }

  getDownloadUrl(path: string): Promise<string> {
    return Promise.resolve(this._client.fileUrl(path));
  }

  listCheckpoints(): Promise<Contents.ICheckpointModel[]> {
    return Promise.resolve([]);
  }

  /** The size is checked while reading, because a link carries no size and a file can grow. */
  private async _readWithinLimit({ body }: Response): Promise<Blob> {
    const reader = body?.getReader();
    const parts: BlobPart[] = [];
    let size = 0;
    while (reader) {
      const { done, value: part } = await reader.read();
      if (done) {
        break;
      }
      size += part.length;
      if (size > MAX_VIEWED_BYTES) {
        await reader.cancel();
        throw new Error(this._trans.__('This file is too large to view. Download it instead.'));
      }
      parts.push(part);
    }
    return new Blob(parts);
  }

  private readonly _rejectWrite = (): Promise<never> =>
    Promise.reject(new Error(this._trans.__('An agent’s attachments are read-only here.')));

  readonly newUntitled = this._rejectWrite;
  readonly delete = this._rejectWrite;
  readonly rename = this._rejectWrite;
  readonly save = this._rejectWrite;
  readonly copy = this._rejectWrite;
  readonly createCheckpoint = this._rejectWrite;
  readonly restoreCheckpoint = this._rejectWrite;
  readonly deleteCheckpoint = this._rejectWrite;
}

async function decode(blob: Blob, format: Contents.FileFormat): Promise<unknown> {
  if (format === 'base64') {
    return (await toDataUrl(new Response(blob))).split('base64,')[1] ?? '';
  }
  return format === 'json' ? JSON.parse(await blob.text()) : blob.text();
}
