import type { ISession } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { useServices } from '../components/context';
import { useLive } from '../components/hooks';
import { ConnectionBanner, Problem } from '../components/problem';
import { SessionFacts, StartingReason, StatedState } from '../components/sessionfacts';
import { SessionTask } from '../components/task';
import { isApiError } from '../errors';
import { sessionTitle } from '../labels';
import type { ValueModel } from '../models/value';
import { MailCard } from './cards/mail';
import { SummaryCard } from './cards/summary';
import { Timeline } from './timeline';

interface IProps extends React.ComponentProps<typeof Timeline> {
  model: ValueModel<ISession>;
  renderCards: (session: ISession) => React.ReactNode;
}

export function SessionView({ model, renderCards, ...timeline }: IProps): React.ReactElement {
  const { trans } = useServices();
  const { value: session, error } = useLive(model);
  if (isApiError(error, 'not_found')) {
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
            <StartingReason session={session} />
            <StatedState session={session} />
            <span className="jp-ExecAgent-detail jp-ExecAgent-runCount">
              {trans._n('%1 run', '%1 runs', session.run_count)}
            </span>
          </header>
          <SessionTask session={session} />
          <div className="jp-ExecAgent-viewBody">
            <Timeline {...timeline} />
            <aside className="jp-ExecAgent-cards">
              {renderCards(session)}
              {session.mail_count > 0 && <MailCard session={session} />}
              <SummaryCard sessionId={session.session_id} />
            </aside>
          </div>
        </>
      )}
    </>
  );
}
