import { PathExt } from '@jupyterlab/coreutils';
import type { Contents, ServerConnection } from '@jupyterlab/services';
import type { TranslationBundle } from '@jupyterlab/translation';
import { Signal } from '@lumino/signaling';
import type { IClient } from '../tokens';

/** A viewer holds the whole file in memory. */
export const MAX_VIEWED_BYTES = 32 * 1024 * 1024;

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

  readonly name = 'agent-files';
  readonly fileChanged = new Signal<this, Contents.IChangedArgs>(this);
  isDisposed = false;

  dispose(): void {
    this.isDisposed = true;
    Signal.clearData(this);
  }

  async get(path: string, options: Contents.IFetchOptions = {}): Promise<Contents.IModel> {
    const response = await this._client.file(path);
    const format = options.type === 'notebook' ? 'json' : (options.format ?? 'text');
    const modified = new Date(response.headers.get('Last-Modified') ?? Date.now()).toISOString();
    let content: unknown = null;
    if (options.content === false) {
      await response.body?.cancel();
    } else {
      content = await decode(await this._bounded(response), format);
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

  /** A link does not say how large its file is, and a file can grow. */
  private async _bounded({ body }: Response): Promise<Blob> {
    const reader = body?.getReader();
    const parts: BlobPart[] = [];
    let size = 0;
    for (let part; (part = (await reader?.read())?.value); parts.push(part)) {
      size += part.length;
      if (size > MAX_VIEWED_BYTES) {
        await reader?.cancel();
        throw new Error(this._trans.__('This file is too large to view. Download it instead.'));
      }
    }
    return new Blob(parts);
  }

  private readonly _refuse = (): Promise<never> =>
    Promise.reject(new Error(this._trans.__('An agent’s attachments are read-only here.')));

  readonly newUntitled = this._refuse;
  readonly delete = this._refuse;
  readonly rename = this._refuse;
  readonly save = this._refuse;
  readonly copy = this._refuse;
  readonly createCheckpoint = this._refuse;
  readonly restoreCheckpoint = this._refuse;
  readonly deleteCheckpoint = this._refuse;
}

async function decode(blob: Blob, format: Contents.FileFormat): Promise<unknown> {
  if (format !== 'base64') {
    return format === 'json' ? JSON.parse(await blob.text()) : blob.text();
  }
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).split('base64,')[1] ?? '');
    reader.onerror = () => reject(new Error(reader.error?.message));
    reader.readAsDataURL(blob);
  });
}
