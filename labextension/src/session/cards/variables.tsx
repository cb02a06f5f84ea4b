import type { ISession, IVariable } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { PagingButton } from '../../components/buttons';
import { useServices } from '../../components/context';
import { LoadError } from '../../components/errors';
import { useLiveModel } from '../../components/hooks';
import { isApiError } from '../../errors';
import { formatBytes } from '../../labels';
import { variablesModel } from '../../models/queries';
import { isActive } from '../../models/sessions';
import { Card } from './card';

/** The variables in a session's kernel. */
export function VariablesCard({ session }: { session: ISession }): React.ReactElement {
  const { trans } = useServices();
  return (
    <Card title={trans.__('Variables')}>
      {isActive(session) ? (
        <Variables sessionId={session.session_id} busy={session.state !== 'idle'} />
      ) : (
        <p className="jp-ExecAgent-placeholder">{trans.__('This session has no kernel.')}</p>
      )}
    </Card>
  );
}

function Variables({ sessionId, busy }: { sessionId: string; busy: boolean }): React.ReactElement {
  const { agent, trans } = useServices();
  const model = useLiveModel(
    React.useMemo(() => variablesModel(agent, sessionId), [agent, sessionId])
  );
  return (
    <>
      <dl className="jp-ExecAgent-variables">
        {model.items.map(variable => (
          <Variable key={variable.name} variable={variable} />
        ))}
      </dl>
      {!isApiError(model.error, 'session_busy') && <LoadError model={model} />}
      {busy && (
        <p className="jp-ExecAgent-placeholder">
          {trans.__('Variables are updated when the run ends.')}
        </p>
      )}
      {!busy && model.isLoaded && model.items.length === 0 && (
        <p className="jp-ExecAgent-placeholder">{trans.__('No variables.')}</p>
      )}
      {model.hasMore && (
        <PagingButton onClick={() => model.showMore()}>{trans.__('Show more')}</PagingButton>
      )}
    </>
  );
}

function Variable({ variable }: { variable: IVariable }): React.ReactElement {
  const { name, type, shape, size, preview } = variable;
  return (
    <div>
      <dt>
        <code>{name}</code>
        <span className="jp-ExecAgent-facts">
          <span>{type}</span>
          {shape && shape.length > 0 && <span>{shape.join(' × ')}</span>}
          {size !== null && <span>{formatBytes(size)}</span>}
        </span>
      </dt>
      <dd className="jp-ExecAgent-detail" title={preview}>
        {preview}
      </dd>
    </div>
  );
}
