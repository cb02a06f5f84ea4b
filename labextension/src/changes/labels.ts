import type { IChangedPath, IFileChange } from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';

/** Tells one changed file from another, as the project and the workspace can share a path. */
export function keyOf({ root, path }: { root: string; path: string }): string {
  return `${root}:${path}`;
}

export function kindLabel({ kind }: IFileChange, trans: TranslationBundle): string {
  return {
    added: trans.__('Added'),
    modified: trans.__('Modified'),
    deleted: trans.__('Deleted')
  }[kind];
}

/** Empty for a granted folder outside the project, whose path says where it is. */
export function rootLabel({ root }: IChangedPath, trans: TranslationBundle): string {
  return { workspace: trans.__('workspace'), project: trans.__('project'), granted: '' }[root];
}

/** What a person should know before they revert the file. */
export function warningsOf(change: IFileChange, trans: TranslationBundle): string[] {
  const doubts = {
    agent: trans.__('Another session was at work at the same time, and may have made this change.'),
    human: trans.__('You saved this file during the run, so this may be your own change.'),
    unknown: trans.__('Some of this change may be someone else’s.')
  };
  return [
    ...(change.not_kept ? [trans.__('There is no copy of what it held before.')] : []),
    ...(change.also_by ? [doubts[change.also_by]] : [])
  ];
}
