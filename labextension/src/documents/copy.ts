import { PathExt } from '@jupyterlab/coreutils';
import type { INotebookContent } from '@jupyterlab/nbformat';
import { type Contents, ServerConnection } from '@jupyterlab/services';

const HTTP_CONFLICT = 409;

/**
 * Save a notebook in a folder as `stem.ipynb`, `stem-2.ipynb` and so on, and return its path.
 *
 * It saves an untitled file and renames it, because a rename fails if the name is taken. Checking
 * for the name and then saving could overwrite a file that an agent wrote in between.
 */
export async function saveUnderUniqueName(
  contents: Contents.IManager,
  folder: string,
  stem: string,
  content: INotebookContent
): Promise<string> {
  const { path } = await contents.newUntitled({ path: folder, type: 'notebook' });
  await contents.save(path, { type: 'notebook', format: 'json', content });
  for (let attempt = 1; ; attempt++) {
    const name = attempt === 1 ? `${stem}.ipynb` : `${stem}-${attempt}.ipynb`;
    try {
      return (await contents.rename(path, PathExt.join(folder, name))).path;
    } catch (error) {
      const isTaken =
        error instanceof ServerConnection.ResponseError && error.response.status === HTTP_CONFLICT;
      if (!isTaken) {
        throw error;
      }
    }
  }
}
