import * as React from 'react';
import { Refusal } from '../client';
import { TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { useLive } from '../components/hooks';
import { Problem } from '../components/problem';
import { formatBytes } from '../labels';
import { variablesModel } from '../models/queries';
import { isActive } from '../models/sessions';
import type { ISession, IVariable } from '../wire';

export function VariablesCard({ session }: { session: ISession }): React.ReactElement {
  const { trans } = useServices();
  return (
    <section className="jp-ExecAgent-card" aria-label={trans.__('Variables')}>
      <h3 className="jp-ExecAgent-heading">{trans.__('Variables')}</h3>
      {isActive(session) ? (
        <Variables sessionId={session.session_id} busy={session.state !== 'idle'} />
      ) : (
        <p className="jp-ExecAgent-placeholder">{trans.__('This session has no kernel.')}</p>
      )}
    </section>
  );
}

function Variables({ sessionId, busy }: { sessionId: string; busy: boolean }): React.ReactElement {
  const { agent, trans } = useServices();
  const model = useLive(React.useMemo(() => variablesModel(agent, sessionId), [agent, sessionId]));
  return (
    <>
      <dl className="jp-ExecAgent-variables">
        {model.items.map(variable => (
          <Variable key={variable.name} variable={variable} />
        ))}
      </dl>
      {!Refusal.is(model.error, 'session_busy') && <Problem model={model} />}
      {busy && (
        <p className="jp-ExecAgent-placeholder">{trans.__('They are read when the run ends.')}</p>
      )}
      {!busy && model.isLoaded && model.items.length === 0 && (
        <p className="jp-ExecAgent-placeholder">{trans.__('No variables.')}</p>
      )}
      {model.hasMore && (
        <p className="jp-ExecAgent-more">
          <TextButton onClick={() => void model.showMore()}>{trans.__('Show more')}</TextButton>
        </p>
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
