import * as React from 'react';
import { CommandIDs } from '../constants';
import { isApiError } from '../errors';
import { runTitle } from '../labels';
import { statusModel } from '../models/queries';
import { LinkButton } from './buttons';
import { useServices } from './context';
import { useLiveModel } from './hooks';

/** A run's title, as a link to it. The run may be of another session, such as a fork's parent. */
export function RunLink({ runId }: { runId: string }): React.ReactNode {
  const { agent, commands, trans } = useServices();
  const { value: run, error } = useLiveModel(
    React.useMemo(() => statusModel(agent, runId), [agent, runId])
  );
  if (isApiError(error, 'not_found')) {
    return trans.__('a run that was deleted');
  }
  if (!run) {
    return error ? runId : '…';
  }
  const args = { sessionId: run.session_id, runId };
  return (
    <LinkButton onClick={() => void commands.execute(CommandIDs.openSession, args)}>
      {runTitle(run, trans)}
    </LinkButton>
  );
}
