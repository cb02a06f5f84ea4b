import type { ISession } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { RequestCards } from '../access/requestcard';
import { LinkButton } from '../components/buttons';
import { useServices } from '../components/context';
import { ConnectionBanner, LoadError } from '../components/errors';
import { ForkOrigin } from '../components/forkorigin';
import { useLiveModel } from '../components/hooks';
import { SessionDetails, StartingReason, StatedState } from '../components/sessiondetails';
import { SessionTask } from '../components/task';
import { CommandIDs } from '../constants';
import { isApiError } from '../errors';
import { sessionTitle } from '../labels';
import type { ValueModel } from '../models/value';
import { MailCard } from './cards/mail';
import { SummaryCard } from './cards/summary';
import { RestorableContext, RestoreBanner } from './restorable';
import { Timeline } from './timeline';

interface IProps extends Omit<React.ComponentProps<typeof Timeline>, 'session'> {
  model: ValueModel<ISession>;
  renderCards: (session: ISession) => React.ReactNode;
}

/**
 * The content of a `SessionWidget`: the session's heading, its task, the timeline and the cards.
 */
export function SessionView({ model, renderCards, ...timeline }: IProps): React.ReactElement {
  const { commands, trans } = useServices();
  const { value: session, error } = useLiveModel(model);
  if (isApiError(error, 'not_found')) {
    return (
      <p className="jp-ExecAgent-placeholder">{trans.__('This session’s record was deleted.')}</p>
    );
  }
  const restorable = session && session.state !== 'closed' ? session.restorable : null;
  return (
    <>
      <ConnectionBanner />
      <LoadError model={model} />
      {session && (
        <>
          <header className="jp-ExecAgent-viewHeader">
            <h2 className="jp-ExecAgent-title">{sessionTitle(session)}</h2>
            <SessionDetails session={session} />
            {session.grants.length > 0 && (
              <span className="jp-ExecAgent-detail">
                <LinkButton onClick={() => void commands.execute(CommandIDs.showAccess)}>
                  {trans._n('%1 grant', '%1 grants', session.grants.length)}
                </LinkButton>
              </span>
            )}
            <span className="jp-ExecAgent-detail">
              <LinkButton
                onClick={() =>
                  void commands.execute(CommandIDs.showChanges, { sessionId: session.session_id })
                }
              >
                {trans.__('Changes')}
              </LinkButton>
            </span>
            <StartingReason session={session} />
            <StatedState session={session} />
            {session.fork_of && (
              <ForkOrigin parentId={session.fork_of} afterRunId={session.forked_after_run_id} />
            )}
            <span className="jp-ExecAgent-detail jp-ExecAgent-runCount">
              {trans._n('%1 run', '%1 runs', session.run_count)}
            </span>
          </header>
          <SessionTask session={session} />
          {restorable && (
            <RestoreBanner
              key={restorable.checkpoint_id}
              sessionId={session.session_id}
              checkpoint={restorable}
            />
          )}
          <div className="jp-ExecAgent-sessionRequests">
            <RequestCards sessionId={session.session_id} />
          </div>
          <div className="jp-ExecAgent-viewBody">
            <RestorableContext.Provider value={restorable}>
              <Timeline session={session} {...timeline} />
            </RestorableContext.Provider>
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
