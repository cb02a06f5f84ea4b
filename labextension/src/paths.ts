import { PathExt } from '@jupyterlab/coreutils';
import type { IClient } from './tokens';

/**
 * The file in the workspace that a URL in an output names. Null if it names anything else.
 *
 * A relative URL starts from `folder`. In a summary, the server has put in the file's route.
 */
export function linkedPath(client: IClient, url: string, folder: string): string | null {
  try {
    const path = /^([a-z][\w+.-]*:|[/\\#?]|$)/i.test(url)
      ? client.filePath(new URL(url, client.frameUrl([])).href)
      : PathExt.join(folder, decodeURIComponent(url.replace(/[?#].*/, '')));
    return path && !leavesWorkspace(path) ? path : null;
  } catch {
    // It is no URL at all.
    return null;
  }
}

/** In a URL, such a path would lead to another of Jupyter's routes. */
export function leavesWorkspace(path: string): boolean {
  return path.split('/').includes('..');
}
