import type { IAgentToken, IGrant } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { focusContainer, TextButton } from '../components/buttons';
import { type IServices, useServices } from '../components/context';
import { ConnectionBanner, LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import { LiveWidget } from '../components/livewidget';
import { RunLink } from '../components/runlink';
import { Sentence } from '../components/sentence';
import { When } from '../components/when';
import { withErrorDialog } from '../errordialog';
import { agentIcon } from '../icons';
import { infoModel } from '../models/queries';
import { formatVersions, kindLabel } from './labels';
import { grantsModel, tokensModel } from './models';
import { RequestCards } from './requestcard';

/** The Lumino widget of the page with the requests, the grants and the agent tokens. */
export class AccessWidget extends LiveWidget {
  constructor(services: IServices) {
    super(services);
    this.addClass('jp-ExecAgent-view');
    this.title.icon = agentIcon;
    this.title.label = services.trans.__('Agent Access');
  }

  protected renderContent(): React.ReactNode {
    return <AccessPage />;
  }
}

function AccessPage(): React.ReactElement {
  const { trans } = useServices();
  return (
    <div className="jp-ExecAgent-scroller" tabIndex={-1}>
      <div className="jp-ExecAgent-accessPage">
        <ConnectionBanner />
        <h2 className="jp-ExecAgent-heading">{trans.__('Requests')}</h2>
        <RequestCards whenEmpty={trans.__('No agent is waiting for an answer.')} />
        <Grants />
        <Tokens />
      </div>
    </div>
  );
}

function Grants(): React.ReactElement {
  const { agent, trans } = useServices();
  const model = useLiveModel(React.useMemo(() => grantsModel(agent), [agent]));
  const info = useLiveModel(React.useMemo(() => infoModel(agent), [agent])).value;
  const [heldByRuns, setHeldByRuns] = React.useState<string[]>([]);
  const revoke = async ({ grant_id }: IGrant) => {
    setHeldByRuns((await agent.client.revokeGrant(grant_id)).held_by_runs);
  };
  const bySettings = [...(info?.allowed_hosts ?? []), ...(info?.allowed_packages ?? [])];
  return (
    <>
      <h2 className="jp-ExecAgent-heading">{trans.__('Grants')}</h2>
      <ul aria-label={trans.__('Grants')}>
        {model.value?.map(grant => (
          <Row
            key={grant.grant_id}
            label={`${kindLabel(grant.kind, trans)} ${grant.target}`}
            onRevoke={() => revoke(grant).finally(() => void model.refresh())}
          >
            <GrantDetails grant={grant} />
          </Row>
        ))}
      </ul>
      {model.value?.length === 0 && (
        <p className="jp-ExecAgent-placeholder">{trans.__('Nothing is granted.')}</p>
      )}
      {heldByRuns.map(runId => (
        <p key={runId} className="jp-ExecAgent-notice" role="status">
          <Sentence text={trans.__('%1 keeps the folder until it ends or you cancel it.', '%1')}>
            <RunLink runId={runId} />
          </Sentence>
        </p>
      ))}
      {bySettings.length > 0 && (
        <p className="jp-ExecAgent-placeholder">
          {trans.__('The server’s settings also allow: %1', bySettings.join(', '))}
        </p>
      )}
      <LoadError model={model} />
    </>
  );
}

function GrantDetails({ grant }: { grant: IGrant }): React.ReactElement {
  const { trans } = useServices();
  const installed = formatVersions(grant.installed);
  return (
    <>
      <span className="jp-ExecAgent-accessKind">{kindLabel(grant.kind, trans)}</span>
      <code title={grant.allows}>{grant.target}</code>
      <div className="jp-ExecAgent-facts jp-mod-wrap">
        <span>
          {grant.scope === 'project'
            ? trans.__('Every session')
            : trans.__('Only %1', grant.session_name ?? grant.session_id)}
        </span>
        {installed && <span>{installed}</span>}
        <When time={grant.granted_at} />
      </div>
    </>
  );
}

/** It is hidden while there are none, as most people never make one. */
function Tokens(): React.ReactNode {
  const { agent, trans } = useServices();
  const model = useLiveModel(React.useMemo(() => tokensModel(agent), [agent]));
  const revoke = ({ token_id }: IAgentToken) =>
    agent.client.revokeAgentToken(token_id).finally(() => void model.refresh());
  return model.value?.length ? (
    <>
      <h2 className="jp-ExecAgent-heading">{trans.__('Agent tokens')}</h2>
      <ul aria-label={trans.__('Agent tokens')}>
        {model.value.map(token => (
          <Row key={token.token_id} label={token.name} onRevoke={() => revoke(token)}>
            {token.name}
            <div className="jp-ExecAgent-facts jp-mod-wrap">
              <span>
                {token.all_sessions ? trans.__('All sessions') : trans.__('Its own sessions')}
              </span>
              <When time={token.created_at} />
            </div>
          </Row>
        ))}
      </ul>
    </>
  ) : null;
}

function Row(
  props: React.PropsWithChildren<{ label: string; onRevoke: () => Promise<void> }>
): React.ReactElement {
  const { trans } = useServices();
  const [isRevoking, setRevoking] = React.useState(false);
  const revoke = async (event: React.MouseEvent) => {
    // After a first click, the next row has moved up to here.
    if (event.detail <= 1) {
      focusContainer(event.currentTarget);
      setRevoking(true);
      await withErrorDialog(trans.__('Not revoked'), props.onRevoke);
      setRevoking(false);
    }
  };
  return (
    <li className="jp-ExecAgent-accessRow">
      <div>{props.children}</div>
      <TextButton
        aria-label={trans.__('Revoke %1', props.label)}
        disabled={isRevoking}
        onClick={event => void revoke(event)}
      >
        {trans.__('Revoke')}
      </TextButton>
    </li>
  );
}
