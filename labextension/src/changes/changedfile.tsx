import type { IFileChange } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { useServices } from '../components/context';
import { kindLabel, rootLabel } from './labels';

/** What happened to a file, its path, and where that is. */
export function ChangedFile({ change }: { change: IFileChange }): React.ReactElement {
  const { trans } = useServices();
  return (
    <>
      <span className="jp-ExecAgent-changeKind" data-kind={change.kind}>
        {kindLabel(change, trans)}
      </span>{' '}
      <bdi className="jp-ExecAgent-changePath">{change.path}</bdi>{' '}
      <span className="jp-ExecAgent-changeRoot">{rootLabel(change, trans)}</span>
    </>
  );
}
