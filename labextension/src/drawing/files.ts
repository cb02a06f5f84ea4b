/** Turns a file of the workspace into an output that draws it. */

import type { IFilePreview } from '@jupyter-exec-agent/wire';
import { MimeModel } from '@jupyterlab/rendermime';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import type { IClient } from '../tokens';

/** The largest file that is shown, as the browser then holds all of it in memory. */
export const MAX_VIEWED_BYTES = 32 * 1024 * 1024;

/** Null for a kind of file that is not drawn from its text. */
export async function readAsOutput(
  client: IClient,
  { kind, path }: IFilePreview
): Promise<MimeModel | null> {
  const text = async () => (await client.text(path)).text();
  const json = async () => JSON.parse(await text()) as ReadonlyPartialJSONObject;
  switch (kind) {
    case 'page':
      return new MimeModel({ data: { 'text/html': await text() }, metadata: { wholePage: true } });
    case 'markdown':
      return new MimeModel({ data: { 'text/markdown': await text() } });
    case 'plotly':
      return new MimeModel({ data: { 'application/vnd.plotly.v1+json': await json() } });
    case 'vega':
      // The specification's `$schema` tells Vega from Vega-Lite.
      return new MimeModel({ data: { 'application/vnd.vegalite.v6+json': await json() } });
    default:
      return null;
  }
}
