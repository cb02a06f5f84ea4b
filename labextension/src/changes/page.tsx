import type { IChangeDiff, IRestore, IStateChoice } from '@jupyter-exec-agent/wire';
import { showErrorMessage } from '@jupyterlab/apputils';
import * as React from 'react';
import { describeRefusal } from '../checkpoints/refusals';
import { focusContainer, PagingButton, TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { ConnectionBanner, LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import { RunLink } from '../components/runlink';
import { Sentence } from '../components/sentence';
import { confirm } from '../confirm';
import { isApiError } from '../errors';
import type { IChangeScope } from '../tokens';
import { ChangedFile } from './changedfile';
import { FileDiff } from './filediff';
import { keyOf, warningsOf } from './labels';
import { changesModel } from './models';
import { RevertedFiles } from './outcome';

interface IProps extends IChangeScope {
  /** The `keyOf` the file to show first. */
  firstKey?: string;
  onShowAllRuns: () => void;
}

/** The changed files of a session or a run, beside the diff of one of them. */
export function ChangesPage(props: IProps): React.ReactElement {
  const { sessionId, runId, firstKey, onShowAllRuns } = props;
  const { agent, trans } = useServices();
  const model = useLiveModel(
    React.useMemo(() => changesModel(agent, { sessionId, runId }), [agent, sessionId, runId])
  );
  const [selectedKey, setSelectedKey] = React.useState(firstKey);
  const { outcome, isReverting, revert } = useRevert(sessionId);
  if (isApiError(model.error, 'not_found')) {
    return (
      <p className="jp-ExecAgent-placeholder">{trans.__('This session’s record was deleted.')}</p>
    );
  }
  const selected = model.items.find(change => keyOf(change) === selectedKey) ?? model.items[0];

  const revertRun = async () => {
    const text = trans.__(
      'Its files go back to how they were before it, apart from any that have changed since. The variables stay. You can undo this.'
    );
    if (await confirm(trans.__('Revert this run?'), trans.__('Revert'), <p>{text}</p>)) {
      await revert({ only_run: runId });
    }
  };
  const revertFile = async (change: IChangeDiff) => {
    const warnings = warningsOf(change, trans).join(' ');
    const title = trans.__('Revert %1?', change.path);
    if (!change.also_by || (await confirm(title, trans.__('Revert'), <p>{warnings}</p>))) {
      await revert({ only_run: runId, root: change.root, paths: [change.path] });
    }
  };

  return (
    <>
      <ConnectionBanner />
      <header className="jp-ExecAgent-viewHeader" tabIndex={-1}>
        <h2 className="jp-ExecAgent-title">
          {runId ? (
            <Sentence text={trans.__('Changes by %1', '%1')}>
              <RunLink runId={runId} />
            </Sentence>
          ) : (
            trans.__('Changes by all runs')
          )}
        </h2>
        {runId && (
          <span className="jp-ExecAgent-runCount">
            <TextButton disabled={isReverting} onClick={() => void revertRun()}>
              {trans.__('Revert this run')}
            </TextButton>
            <TextButton onClick={onShowAllRuns}>{trans.__('Show all runs')}</TextButton>
          </span>
        )}
      </header>
      {outcome && (
        <section className="jp-ExecAgent-reverted" aria-label={trans.__('Revert')} tabIndex={-1}>
          <div>
            <RevertedFiles restore={outcome} />
          </div>
          {Boolean(outcome.file_counts?.reverted) && (
            <TextButton
              disabled={isReverting}
              onClick={() => void revert({ only_run: outcome.run_id })}
            >
              {trans.__('Undo')}
            </TextButton>
          )}
        </section>
      )}
      <LoadError model={model} />
      {model.isLoaded && !selected && (
        <p className="jp-ExecAgent-placeholder">{trans.__('No file is changed.')}</p>
      )}
      {selected && (
        <div className="jp-ExecAgent-changes" tabIndex={-1}>
          <nav aria-label={trans.__('Changed files')}>
            {model.items.map(change => (
              <button
                key={keyOf(change)}
                className="jp-ExecAgent-change"
                aria-current={change === selected}
                onClick={() => setSelectedKey(keyOf(change))}
              >
                <ChangedFile change={change} />
                {change.diff && (
                  <span className="jp-ExecAgent-lineCounts">
                    {` +${change.lines_added} −${change.lines_removed}`}
                  </span>
                )}
              </button>
            ))}
            {model.hasMore && (
              <PagingButton onClick={() => model.showMore()}>{trans.__('Show more')}</PagingButton>
            )}
          </nav>
          <section key={keyOf(selected)} aria-label={selected.path}>
            <header>
              <h3>
                <ChangedFile change={selected} />
              </h3>
              <TextButton
                disabled={isReverting}
                onClick={event => {
                  focusContainer(event.currentTarget);
                  void revertFile(selected);
                }}
              >
                {trans.__('Revert this file')}
              </TextButton>
            </header>
            <FileDiff
              sessionId={sessionId}
              runId={runId}
              root={selected.root}
              path={selected.path}
            />
          </section>
        </div>
      )}
    </>
  );
}

/** Reverts files, and holds what the last revert did. */
function useRevert(sessionId: string) {
  const { agent, trans } = useServices();
  const [outcome, setOutcome] = React.useState<IRestore | null>(null);
  const [isReverting, setIsReverting] = React.useState(false);
  const revert = async (choice: IStateChoice) => {
    setIsReverting(true);
    try {
      const filesAlone = { ...choice, files: true, variables: false };
      setOutcome(await agent.client.restore(sessionId, filesAlone));
    } catch (error) {
      void showErrorMessage(trans.__('Nothing was reverted'), describeRefusal(error, trans));
    }
    setIsReverting(false);
  };
  return { outcome, isReverting, revert };
}
