import type { IChangedPath } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { useServices } from '../components/context';
import { LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import type { IChangeScope } from '../tokens';
import { warningsOf } from './labels';
import { diffModel } from './models';

// Most people never open a diff, so its library is loaded only when one is shown.
const MergeView = React.lazy(async () => ({ default: (await import('./mergeview')).MergeView }));

/** What a run or a session did to one file. */
export function FileDiff(props: IChangeScope & IChangedPath): React.ReactElement {
  const { sessionId, runId, root, path } = props;
  const { agent, trans } = useServices();
  const model = useLiveModel(
    React.useMemo(
      () => diffModel(agent, { sessionId, runId }, { root, path }),
      [agent, sessionId, runId, root, path]
    )
  );
  const change = model.value;
  return (
    <>
      {change &&
        warningsOf(change, trans).map(warning => (
          <p key={warning} className="jp-ExecAgent-notice" role="note">
            {warning}
          </p>
        ))}
      {change?.note && <p className="jp-ExecAgent-diffNote">{change.note}</p>}
      {change && change.before !== null && change.after !== null && (
        <React.Suspense>
          <MergeView path={path} before={change.before} after={change.after} />
        </React.Suspense>
      )}
      <LoadError model={model} />
    </>
  );
}
