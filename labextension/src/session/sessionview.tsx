import * as React from 'react';
import { Refusal } from '../client';
import { useServices } from '../components/context';
import { useLive } from '../components/hooks';
import { ConnectionBanner, Problem } from '../components/problem';
import { SessionFacts } from '../components/sessionfacts';
import { sessionTitle } from '../labels';
import type { ValueModel } from '../models/value';
import type { ISession } from '../wire';
import { SummaryCard } from './summary';
import { Timeline } from './timeline';
import { VariablesCard } from './variables';

interface IProps extends React.ComponentProps<typeof Timeline> {
  model: ValueModel<ISession>;
  variablesShown: boolean;
}

export function SessionView({ model, variablesShown, ...timeline }: IProps): React.ReactElement {
  const { trans } = useServices();
  const { value: session, error } = useLive(model);
  if (Refusal.is(error, 'not_found')) {
    return (
      <p className="jp-ExecAgent-placeholder">{trans.__('This session’s record was deleted.')}</p>
    );
  }
  return (
    <>
      <ConnectionBanner />
      <Problem model={model} />
      {session && (
        <>
          <header className="jp-ExecAgent-viewHeader">
            <h2 className="jp-ExecAgent-title">{sessionTitle(session)}</h2>
            <SessionFacts session={session} />
            <span className="jp-ExecAgent-detail">
              {trans._n('%1 run', '%1 runs', session.run_count)}
            </span>
          </header>
          <div className="jp-ExecAgent-viewBody">
            <Timeline {...timeline} />
            <aside className="jp-ExecAgent-cards">
              <SummaryCard sessionId={session.session_id} />
              {variablesShown && <VariablesCard session={session} />}
            </aside>
          </div>
        </>
      )}
    </>
  );
}
