import { PathExt } from '@jupyterlab/coreutils';
import type { Contents, ServerConnection } from '@jupyterlab/services';
import type { TranslationBundle } from '@jupyterlab/translation';
import { Signal } from '@lumino/signaling';
import type { Client } from '../client';

/**
 * The workspace as a read-only drive.
 *
 * Attachments live in a dot-folder, which Jupyter's contents API hides. Through this drive every
 * viewer that Lab has can open them.
 */
export class WorkspaceDrive implements Contents.IDrive {
  constructor(
    private readonly _client: Client,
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
      content = await decode(response, format);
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

async function decode(response: Response, format: Contents.FileFormat): Promise<unknown> {
  if (format !== 'base64') {
    return format === 'json' ? response.json() : response.text();
  }
  const blob = await response.blob();
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).split('base64,')[1] ?? '');
    reader.onerror = () => reject(new Error(reader.error?.message));
    reader.readAsDataURL(blob);
  });
}
