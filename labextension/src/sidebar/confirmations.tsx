/** The dialogs that say what goes when sessions are closed or deleted. */

import type { ISession, ISessionStorage } from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';
import * as React from 'react';
import { confirm } from '../confirm';
import { formatBytes, sessionTitle } from '../labels';
import { isActive } from '../models/sessions';

const MAX_NAMED_SESSIONS = 8;

export function confirmClose(sessions: ISession[], trans: TranslationBundle): Promise<boolean> {
  return confirm(
    trans.__('Close %1?', subject(sessions, trans)),
    trans._n('Close Session', 'Close Sessions', sessions.length),
    <>
      <Names sessions={sessions} trans={trans} />
      <p>{trans.__('Running code stops, the kernel ends, and no more code can run there.')}</p>
      <p>
        {sessions.some(session => session.can_checkpoint)
          ? trans.__(
              'The record, the files and the checkpoints are kept, so no disk space is freed. To use saved variables again, fork the closed session.'
            )
          : trans.__(
              'The variables are lost. The record and the files are kept, so no disk space is freed.'
            )}
      </p>
      <Busy sessions={sessions} trans={trans} />
    </>
  );
}

export function confirmDelete(
  sessions: ISession[],
  storage: ISessionStorage[],
  trans: TranslationBundle
): Promise<boolean> {
  const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);
  const total = (field: keyof ISessionStorage) => sum(storage.map(sizes => sizes[field]));
  const item = (what: string, field: keyof ISessionStorage) => (
    <li>{`${what} (${formatBytes(total(field))})`}</li>
  );
  const runCount = sum(sessions.map(session => session.run_count));
  const openCount = sessions.filter(isActive).length;
  return confirm(
    trans.__('Delete %1?', subject(sessions, trans)),
    trans._n('Delete Session', 'Delete Sessions', sessions.length),
    <>
      <Names sessions={sessions} trans={trans} />
      <p>
        {trans.__('This frees about %1, and cannot be undone:', formatBytes(total('total_bytes')))}
      </p>
      <ul>
        {item(
          trans._n('%1 run, with its code and output', '%1 runs, with code and output', runCount),
          'record_bytes'
        )}
        {item(
          trans._n('%1 recorded notebook', '%1 recorded notebooks', sessions.length),
          'notebook_bytes'
        )}
        {item(
          trans._n('%1 attachment', '%1 attachments', total('attachment_count')),
          'attachment_bytes'
        )}
        {total('checkpoint_bytes') > 0 &&
          item(trans.__('Checkpoints and earlier versions of files'), 'checkpoint_bytes')}
      </ul>
      <p>{trans.__('Reports and other files in the workspace are kept.')}</p>
      {openCount > 0 && (
        <p className="jp-ExecAgent-notice">
          {trans._n(
            '%1 session is open. Its running code stops, and its variables are lost.',
            '%1 sessions are open. Their running code stops, and their variables are lost.',
            openCount
          )}
        </p>
      )}
      <Busy sessions={sessions} trans={trans} />
    </>
  );
}

function subject(sessions: ISession[], trans: TranslationBundle): string {
  const [first, second] = sessions;
  return first && !second ? sessionTitle(first) : trans.__('%1 sessions', sessions.length);
}

/** The title names a single session. */
function Names(props: { sessions: ISession[]; trans: TranslationBundle }): React.ReactNode {
  const { sessions, trans } = props;
  const names = sessions.slice(0, MAX_NAMED_SESSIONS).map(sessionTitle).join(', ');
  const rest = sessions.length - MAX_NAMED_SESSIONS;
  return sessions.length > 1 && <p>{rest > 0 ? trans.__('%1 and %2 more', names, rest) : names}</p>;
}

function Busy(props: { sessions: ISession[]; trans: TranslationBundle }): React.ReactNode {
  const names = props.sessions.filter(({ state }) => state === 'busy').map(sessionTitle);
  return (
    names.length > 0 && (
      <p className="jp-ExecAgent-notice">
        {props.trans.__('Code is running now in %1.', names.join(', '))}
      </p>
    )
  );
}
