import type { ICheckpoint, ISession } from '@jupyter-exec-agent/wire';
import { showErrorMessage } from '@jupyterlab/apputils';
import * as React from 'react';
import { describeRefusal } from '../../checkpoints/refusals';
import { PagingButton, TextButton } from '../../components/buttons';
import { useServices } from '../../components/context';
import { LoadError } from '../../components/errors';
import { useLiveModel } from '../../components/hooks';
import { checkpointsModel } from '../../models/queries';
import { isActive } from '../../models/sessions';
import { Card } from './card';
import { CheckpointItem } from './checkpointitem';

/** How many of each kind are shown before "Show more". */
const INITIAL_COUNT = { named: 10, automatic: 3 };
const MAX_NAME_LENGTH = 200;

/** A session's checkpoints. Those that someone saved come before the many automatic ones. */
export function CheckpointsCard({ session }: { session: ISession }): React.ReactElement {
  const { trans } = useServices();
  return (
    <Card title={trans.__('Checkpoints')}>
      {session.can_checkpoint ? (
        <Checkpoints session={session} />
      ) : (
        <p className="jp-ExecAgent-placeholder">
          {trans.__(
            'This session has no checkpoints. They need a local Python kernel that lasts from run to run.'
          )}
        </p>
      )}
    </Card>
  );
}

function Checkpoints({ session }: { session: ISession }): React.ReactElement {
  const { agent, trans } = useServices();
  const sessionId = session.session_id;
  const model = useLiveModel(
    React.useMemo(() => checkpointsModel(agent, sessionId), [agent, sessionId])
  );
  const all = model.value ?? [];
  // The event of a deletion can be batched with a run's output, which the model ignores.
  const common = { session, onDeleted: () => void model.refresh() };
  return (
    <div tabIndex={-1}>
      {isActive(session) && <SaveForm session={session} />}
      <Group
        {...common}
        title={trans.__('Saved by name')}
        checkpoints={all.filter(it => !it.automatic)}
        initialCount={INITIAL_COUNT.named}
      />
      <Group
        {...common}
        title={trans.__('Saved automatically')}
        checkpoints={all.filter(it => it.automatic)}
        initialCount={INITIAL_COUNT.automatic}
      />
      <LoadError model={model} />
      {model.isLoaded && all.length === 0 && (
        <p className="jp-ExecAgent-placeholder">{trans.__('No checkpoints.')}</p>
      )}
    </div>
  );
}

function Group(props: {
  title: string;
  checkpoints: ICheckpoint[];
  initialCount: number;
  session: ISession;
  onDeleted: () => void;
}): React.ReactNode {
  const { title, checkpoints, initialCount, ...item } = props;
  const { trans } = useServices();
  const [count, setCount] = React.useState(initialCount);
  return (
    checkpoints.length > 0 && (
      <>
        <h3 className="jp-ExecAgent-cardGroup">
          {title} <span className="jp-ExecAgent-detail">{checkpoints.length}</span>
        </h3>
        <ul className="jp-ExecAgent-checkpoints" aria-label={title}>
          {checkpoints.slice(0, count).map(checkpoint => (
            <CheckpointItem key={checkpoint.checkpoint_id} checkpoint={checkpoint} {...item} />
          ))}
        </ul>
        {checkpoints.length > count && (
          <PagingButton onClick={() => setCount(count * 3)}>{trans.__('Show more')}</PagingButton>
        )}
      </>
    )
  );
}

function SaveForm({ session }: { session: ISession }): React.ReactElement {
  const { agent, trans } = useServices();
  const [name, setName] = React.useState('');
  const [saving, setSaving] = React.useState(false);
  const [hasMovedName, setHasMovedName] = React.useState(false);
  const save = async () => {
    setSaving(true);
    try {
      const { replaced } = await agent.client.saveCheckpoint(session.session_id, name.trim());
      setHasMovedName(replaced !== null);
      setName('');
    } catch (error) {
      void showErrorMessage(
        trans.__('The checkpoint was not saved'),
        describeRefusal(error, trans)
      );
    }
    setSaving(false);
  };
  return (
    <form
      className="jp-ExecAgent-cardSection jp-ExecAgent-saveForm"
      aria-label={trans.__('Save a checkpoint')}
      onSubmit={event => {
        event.preventDefault();
        void save();
      }}
    >
      <input
        className="jp-ExecAgent-input"
        aria-label={trans.__('Name of the checkpoint')}
        placeholder={trans.__('Name')}
        maxLength={MAX_NAME_LENGTH}
        readOnly={saving}
        value={name}
        onChange={event => {
          setName(event.target.value);
          setHasMovedName(false);
        }}
      />
      {/* The server takes no name that is only dots and spaces. */}
      <TextButton disabled={saving || !/[^.\s]/.test(name)}>
        {saving ? trans.__('Saving…') : trans.__('Save a checkpoint')}
      </TextButton>
      {hasMovedName && (
        <p className="jp-ExecAgent-detail" role="status">
          {trans.__('An older checkpoint had this name. It is now among the automatic ones.')}
        </p>
      )}
    </form>
  );
}
