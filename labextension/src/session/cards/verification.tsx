import type { IVerification } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { TextButton } from '../../components/buttons';
import { useServices } from '../../components/context';
import { Verdict } from '../../components/verdict';
import { CommandIDs } from '../../constants';
import { Card, Notes } from './card';

interface IProps {
  sessionId: string;
  result: IVerification;
  /** The result holds for that moment only: the session may have gone on. */
  checkedAt: Date;
  onClose: () => void;
}

export function VerificationCard(props: IProps): React.ReactElement {
  const { sessionId, result, checkedAt, onClose } = props;
  const { commands, trans } = useServices();
  const { verified, problems, notes, runs, attachments_checked, key } = result;
  return (
    <Card title={trans.__('Verification')} onClose={onClose}>
      <div className="jp-ExecAgent-cardSection">
        <Verdict status={verified ? 'completed' : 'failed'}>
          {verified ? trans.__('The record is intact') : trans.__('The record does not verify')}
        </Verdict>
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
