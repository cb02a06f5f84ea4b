import type { GrantScope, IAccessItem, IAccessRequest } from '@jupyter-exec-agent/wire';
import { closeIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import { focusContainer, IconButton, LinkButton } from '../components/buttons';
import { useServices } from '../components/context';
import { LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import { Sentence } from '../components/sentence';
import { When } from '../components/when';
import { CommandIDs } from '../constants';
import { withErrorDialog } from '../errordialog';
import { MissingVariables } from '../session/restoredetails';
import { formatVersions, kindLabel } from './labels';
import { RequestsModel } from './models';

const MAX_NOTE_LENGTH = 1000;

/** A card can appear under the pointer, and must not take a click that was meant for another thing. */
const ANSWER_DELAY_MS = 600;

/** A card for each request that waits, of one session or of all. */
export function RequestCards(props: {
  sessionId?: string;
  whenEmpty?: string;
}): React.ReactElement {
  const { sessionId, whenEmpty } = props;
  const { agent } = useServices();
  const model = useLiveModel(
    React.useMemo(() => new RequestsModel(agent, sessionId), [agent, sessionId])
  );
  // In a session's view, a card takes the timeline's room, so it leaves if it has nothing to say.
  const shown = model.items.filter(
    ({ status, notices }) =>
      !sessionId || status === 'pending' || status === 'failed' || notices.length > 0
  );
  return (
    <>
      {shown.map((request, position) => (
        <RequestCard key={request.request_id} request={request} model={model} position={position} />
      ))}
      {whenEmpty && model.isLoaded && model.items.length === 0 && (
        <p className="jp-ExecAgent-placeholder">{whenEmpty}</p>
      )}
      <LoadError model={model} />
    </>
  );
}

interface IProps {
  request: IAccessRequest;
  model: RequestsModel;
  /** Its place among the cards. */
  position: number;
}

/** The facts are the server's. The agent's own words stand apart from them, as a quotation. */
function RequestCard({ request, model, position }: IProps): React.ReactElement {
  const { commands, trans } = useServices();
  const { session_id: sessionId, status, token_name: token } = request;
  const session = request.session_name ?? sessionId;
  const isOpen = status === 'pending' && !request.is_applying;
  return (
    <article
      className="jp-ExecAgent-request"
      data-status={status}
      aria-label={trans.__('Request from %1', session)}
      tabIndex={-1}
    >
      <header>
        <strong>
          <Sentence text={trans.__('The agent in %1 asks for access', '%1')}>
            <LinkButton
              onClick={() => void commands.execute(CommandIDs.openSession, { sessionId })}
            >
              {session}
            </LinkButton>
          </Sentence>
        </strong>
        <div className="jp-ExecAgent-facts jp-mod-wrap">
          {token && <span>{trans.__('Token: %1', token)}</span>}
          <When time={request.created_at} />
        </div>
        {status !== 'pending' && (
          <IconButton
            icon={closeIcon}
            label={trans.__('Hide this request')}
            onClick={() => model.dismiss(request.request_id)}
          />
        )}
      </header>
      <ul aria-label={trans.__('What it would allow')}>
        {request.items.map(item => (
          <Item key={`${item.kind} ${item.target}`} item={item} />
        ))}
      </ul>
      {request.kernel_warning && <p className="jp-ExecAgent-notice">{request.kernel_warning}</p>}
      <figure>
        <figcaption className="jp-ExecAgent-detail">{trans.__('The agent says:')}</figcaption>
        <blockquote>{request.reason}</blockquote>
      </figure>
      {isOpen && <AnswerForm request={request} model={model} position={position} />}
      <div role="status">{!isOpen && <Outcome request={request} />}</div>
    </article>
  );
}

function Item({ item }: { item: IAccessItem }): React.ReactElement {
  const { trans } = useServices();
  return (
    <li>
      <span className="jp-ExecAgent-accessKind">{kindLabel(item.kind, trans)}</span>
      <code>{item.target}</code>
      <p>{item.is_allowed ? trans.__('This is allowed already.') : item.allows}</p>
      {!item.is_allowed &&
        item.warnings.map(warning => (
          <p key={warning} className="jp-ExecAgent-notice">
            {warning}
          </p>
        ))}
    </li>
  );
}

/** Not a form, so that Enter in the note gives no answer. */
function AnswerForm({ request, model, position }: IProps): React.ReactElement {
  const { agent, trans } = useServices();
  const [note, setNote] = React.useState('');
  const [isSending, setSending] = React.useState(false);
  const [readyPosition, setReadyPosition] = React.useState<number | null>(null);
  React.useEffect(() => {
    const timer = setTimeout(() => setReadyPosition(position), ANSWER_DELAY_MS);
    return () => clearTimeout(timer);
  }, [position]);
  const answer = async (event: React.MouseEvent, scope: GrantScope | null) => {
    focusContainer(event.currentTarget);
    setSending(true);
    await withErrorDialog(trans.__('The answer was not taken'), () =>
      agent.client.decide(request.request_id, scope, note.trim())
    );
    await model.refresh();
    setSending(false);
  };
  const button = (label: string, title: string, scope: GrantScope | null) => (
    <button
      className={`jp-mod-styled ${scope === 'session' ? 'jp-mod-accept' : 'jp-mod-reject'}`}
      title={title}
      disabled={isSending || (scope !== null && readyPosition !== position)}
      onClick={event => void answer(event, scope)}
    >
      {label}
    </button>
  );
  return (
    <div className="jp-ExecAgent-answer">
      <input
        className="jp-ExecAgent-input"
        aria-label={trans.__('Note for the agent')}
        placeholder={trans.__('Note for the agent (optional)')}
        maxLength={MAX_NOTE_LENGTH}
        value={note}
        onChange={event => setNote(event.target.value)}
      />
      {button(trans.__('Allow for this session'), trans.__('Until it is closed'), 'session')}
      {button(
        trans.__('Allow for this project'),
        trans.__('For every session, until you revoke it'),
        'project'
      )}
      {button(trans.__('Deny'), trans.__('The agent is told, with your note'), null)}
    </div>
  );
}

function Outcome({ request }: { request: IAccessRequest }): React.ReactElement {
  const { trans } = useServices();
  const { status, scope, error, restore, notices, packages } = request;
  const heading = {
    pending: packages.length > 0 ? trans.__('Installing…') : trans.__('Applying…'),
    approved:
      scope === 'project'
        ? trans.__('Allowed for this project.')
        : trans.__('Allowed for this session.'),
    denied: trans.__('Denied.'),
    expired: trans.__('It expired without an answer.'),
    failed: trans.__('It failed, so nothing was granted.')
  }[status];
  const installed = formatVersions(request.installed);
  return (
    <div className="jp-ExecAgent-outcome">
      <strong>{heading}</strong>
      {error && <pre tabIndex={0}>{error}</pre>}
      {installed && <p>{trans.__('Installed: %1', installed)}</p>}
      {restore && (
        <p>
          {trans._n(
            'The kernel was replaced, and %1 variable came over.',
            'The kernel was replaced, and %1 variables came over.',
            restore.restored_count
          )}
        </p>
      )}
      {restore && restore.missing.length > 0 && (
        <div className="jp-ExecAgent-notice">
          {trans.__('Lost:')}
          <MissingVariables missing={restore.missing} />
        </div>
      )}
      {notices.map(({ message }) => (
        <p key={message} className="jp-ExecAgent-notice">
          {message}
        </p>
      ))}
    </div>
  );
}
