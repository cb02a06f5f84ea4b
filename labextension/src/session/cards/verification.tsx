import type { IVerification } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { TextButton } from '../../components/buttons';
import { useServices } from '../../components/context';
import { StatusLine } from '../../components/statusline';
import { CommandIDs } from '../../constants';
import { Card, Notes } from './card';

interface IProps {
  sessionId: string;
  result: IVerification;
  /** Shown because the result does not cover runs that came later. */
  checkedAt: Date;
  onClose: () => void;
}

/** The result of verifying a session's record, with a link to each run that has a problem. */
export function VerificationCard(props: IProps): React.ReactElement {
  const { sessionId, result, checkedAt, onClose } = props;
  const { commands, trans } = useServices();
  const { verified, problems, notes, runs, attachments_checked, key } = result;
  return (
    <Card title={trans.__('Verification')} onClose={onClose}>
      <div className="jp-ExecAgent-cardSection">
        <StatusLine status={verified ? 'completed' : 'failed'}>
          {verified ? trans.__('The record is intact') : trans.__('The record does not verify')}
        </StatusLine>
        {problems.map(({ message, run_id: runId }, index) => (
          <p key={index}>
            {message}
            {runId && (
              <TextButton
                onClick={() => void commands.execute(CommandIDs.openSession, { sessionId, runId })}
              >
                {trans.__('Show the run')}
              </TextButton>
            )}
          </p>
        ))}
        <p className="jp-ExecAgent-facts">
          {verified && (
            <>
              <span>{trans._n('%1 run', '%1 runs', runs)}</span>
              <span>{trans._n('%1 attachment', '%1 attachments', attachments_checked)}</span>
            </>
          )}
          <span>{checkedAt.toLocaleTimeString([], { timeStyle: 'short' })}</span>
        </p>
        <Notes notes={key ? [...notes, trans.__('Key: %1', key)] : notes} />
      </div>
    </Card>
  );
}
