import type { IMail, ISession } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { PagingButton, TextButton } from '../../components/buttons';
import { useServices, VisibleContext } from '../../components/context';
import { LoadError } from '../../components/errors';
import { useLiveModel } from '../../components/hooks';
import { When } from '../../components/when';
import { withErrorDialog } from '../../errordialog';
import { mailModel } from '../../models/queries';
import { Card } from './card';

/** The messages between a session's agent and the person, newest first. */
export function MailCard({ session }: { session: ISession }): React.ReactElement {
  const { agent, trans } = useServices();
  const { session_id: sessionId, mail_count: count } = session;
  const model = useLiveModel(React.useMemo(() => mailModel(agent, sessionId), [agent, sessionId]));
  const visible = React.useContext(VisibleContext);
  React.useEffect(() => {
    if (visible) {
      void model.refresh();
    }
  }, [model, visible, count]);
  return (
    <Card title={trans.__('Messages')}>
      {session.state !== 'closed' && <ReplyForm sessionId={sessionId} />}
      {model.items.map(mail => (
        <Message key={mail.message_id} mail={mail} />
      ))}
      <LoadError model={model} />
      {model.hasMore && (
        <PagingButton onClick={() => model.showMore()}>{trans.__('Show more')}</PagingButton>
      )}
    </Card>
  );
}

function Message({ mail }: { mail: IMail }): React.ReactElement {
  const { trans } = useServices();
  return (
    <article className="jp-ExecAgent-cardSection">
      <div className="jp-ExecAgent-facts">
        <span>{mail.sender === 'user' ? trans.__('Person') : trans.__('Agent')}</span>
        <When time={mail.sent_at} />
      </div>
      {mail.subject && <strong>{mail.subject}</strong>}
      <p className="jp-ExecAgent-mailBody">{mail.body}</p>
    </article>
  );
}

function ReplyForm({ sessionId }: { sessionId: string }): React.ReactElement {
  const { agent, trans } = useServices();
  const [body, setBody] = React.useState('');
  const [sending, setSending] = React.useState(false);
  const send = async () => {
    setSending(true);
    // If sending fails, the text stays.
    await withErrorDialog(trans.__('The reply was not sent'), async () => {
      await agent.client.sendMail(sessionId, body);
      setBody('');
    });
    setSending(false);
  };
  return (
    <form
      className="jp-ExecAgent-cardSection"
      onSubmit={event => {
        event.preventDefault();
        void send();
      }}
    >
      <textarea
        aria-label={trans.__('Reply to the agent')}
        placeholder={trans.__('Reply to the agent')}
        readOnly={sending}
        value={body}
        onChange={event => setBody(event.target.value)}
      />
      <TextButton disabled={sending || !body.trim()}>{trans.__('Send')}</TextButton>
    </form>
  );
}
