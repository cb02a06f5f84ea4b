import type { IRestore } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { RevertedFiles } from '../../changes/outcome';
import { TextButton } from '../../components/buttons';
import { useServices } from '../../components/context';
import { StatusLine } from '../../components/statusline';
import { CommandIDs } from '../../constants';
import type { ICardProps } from '../../tokens';
import { isForPeople } from '../notices';
import { MissingVariables, RestoredState } from '../restoredetails';
import { Card, Notes } from './card';

/** What the person's last restore or fork brought back, and what it could not. */
export function OutcomeCard(
  props: ICardProps & { restore: IRestore; isFork: boolean }
): React.ReactElement {
  const { session, restore, isFork, onClose } = props;
  const { commands, trans } = useServices();
  const { restored, restored_count: count, missing, undone_count: undoneCount } = restore;
  const section = React.useRef<HTMLDivElement>(null);
  React.useEffect(() => {
    // The person may have scrolled far down the checkpoints, or used the last card's Undo.
    section.current?.parentElement?.scrollIntoView({ block: 'nearest' });
    if (document.activeElement === document.body) {
      section.current?.focus({ preventScroll: true });
    }
  }, []);
  const names = restored.join(', ');
  const notes = restore.notices.filter(isForPeople).map(notice => notice.message);
  if (undoneCount > 0 && !isFork && !restore.file_counts) {
    notes.push(
      trans._n(
        '%1 run was undone. Its files stay.',
        '%1 runs were undone. Their files stay.',
        undoneCount
      )
    );
  }
  if (!restore.can_undo && !isFork) {
    notes.push(
      trans.__('This cannot be undone, as the variables that it replaced were not saved.')
    );
  }
  const undo = () =>
    void commands.execute(CommandIDs.restoreSession, {
      sessionId: session.session_id,
      beforeRun: restore.run_id
    });
  return (
    <Card title={isFork ? trans.__('Fork') : trans.__('Restore')} onClose={onClose}>
      <div ref={section} className="jp-ExecAgent-cardSection" tabIndex={-1}>
        <StatusLine status="completed">
          {isFork
            ? trans._n('%1 variable was copied', '%1 variables were copied', count)
            : trans._n('%1 variable came back', '%1 variables came back', count)}
        </StatusLine>
        {count > 0 && (
          <p className="jp-ExecAgent-names">
            {count > restored.length
              ? trans.__('%1 and %2 more', names, count - restored.length)
              : names}
          </p>
        )}
        <p>
          <RestoredState afterRunId={restore.after_run_id} />
        </p>
        {restore.file_counts && <RevertedFiles restore={restore} />}
        <Notes notes={notes} />
        {restore.can_undo && !isFork && session.state !== 'closed' && (
          <div className="jp-ExecAgent-cardActions">
            <TextButton onClick={undo}>{trans.__('Undo')}</TextButton>
          </div>
        )}
      </div>
      {missing.length > 0 && (
        <div className="jp-ExecAgent-cardSection">
          <strong>
            {isFork
              ? trans._n('%1 was not copied', '%1 were not copied', missing.length)
              : trans._n('%1 was not restored', '%1 were not restored', missing.length)}
          </strong>
          <MissingVariables missing={missing} />
        </div>
      )}
    </Card>
  );
}
