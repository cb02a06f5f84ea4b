import * as React from 'react';
import { CommandIDs } from '../constants';
import { isApiError } from '../errors';
import { sessionTitle } from '../labels';
import { parentModel } from '../models/queries';
import { LinkButton } from './buttons';
import { useServices } from './context';
import { useLiveModel } from './hooks';
import { RunLink } from './runlink';
import { Sentence } from './sentence';

/** Where a fork came from: its parent, and if given, the last run that it descends from. */
export function ForkOrigin(props: {
  parentId: string;
  afterRunId?: string | null;
}): React.ReactElement {
  const { parentId, afterRunId } = props;
  const { agent, commands, trans } = useServices();
  const { value: parent, error } = useLiveModel(
    React.useMemo(() => parentModel(agent, parentId), [agent, parentId])
  );
  const open = () => void commands.execute(CommandIDs.openSession, { sessionId: parentId });
  return (
    <p className="jp-ExecAgent-facts jp-ExecAgent-forkOrigin">
      {isApiError(error, 'not_found') ? (
        trans.__('Forked from a session that was deleted')
      ) : (
        <>
          <span>
            <Sentence text={trans.__('Forked from %1', '%1')}>
              <LinkButton onClick={open}>{parent ? sessionTitle(parent) : parentId}</LinkButton>
            </Sentence>
          </span>
          {afterRunId && (
            <span>
              <Sentence text={trans.__('after %1', '%1')}>
                <RunLink runId={afterRunId} />
              </Sentence>
            </span>
          )}
        </>
      )}
    </p>
  );
}
