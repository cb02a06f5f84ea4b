import { PathExt } from '@jupyterlab/coreutils';
import type { INotebookContent } from '@jupyterlab/nbformat';
import { type Contents, ServerConnection } from '@jupyterlab/services';

/**
 * Save a notebook in a folder as `stem.ipynb`, `stem-2.ipynb` and so on, and return its path.
 *
 * The name is claimed by renaming, which the server refuses if it is taken. Looking first and
 * saving after could overwrite a file that an agent wrote in between.
 */
export async function saveUnderFreeName(
  contents: Contents.IManager,
  folder: string,
  stem: string,
  content: INotebookContent
): Promise<string> {
  const { path } = await contents.newUntitled({ path: folder, type: 'notebook' });
  await contents.save(path, { type: 'notebook', format: 'json', content });
  for (let attempt = 1; ; attempt++) {
    const name = `${stem}${attempt > 1 ? `-${attempt}` : ''}.ipynb`;
    try {
      return (await contents.rename(path, PathExt.join(folder, name))).path;
    } catch (error) {
      if (!(error instanceof ServerConnection.ResponseError && error.response.status === 409)) {
        throw error;
      }
    }
  }
}
