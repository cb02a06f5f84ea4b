import * as React from 'react';
import { TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { useLive } from '../components/hooks';
import { Problem } from '../components/problem';
import type { RunsModel } from '../models/runs';
import { useFollowing } from './following';
import { RunCell } from './runcell';

interface IProps {
  runs: RunsModel;
  /** A run to scroll to. Each new object scrolls again. */
  target: { runId: string } | null;
}

export function Timeline({ runs, target }: IProps): React.ReactElement {
  const { trans } = useServices();
  const { shown, laterCount } = useLive(runs);
  const scroller = React.useRef<HTMLDivElement>(null);
  useFollowing(scroller, runs);

  React.useEffect(() => {
    const cell =
      target && scroller.current?.querySelector(`[data-run-id="${CSS.escape(target.runId)}"]`);
    if (cell instanceof HTMLElement) {
      scroller.current?.scrollTo({ top: cell.offsetTop });
    }
  }, [target]);

  return (
    <div className="jp-ExecAgent-timeline">
      <div
        ref={scroller}
        className={`jp-ExecAgent-scroller ${runs.isFollowing ? 'jp-mod-following' : ''}`}
        role="group"
        aria-label={trans.__('Timeline')}
        tabIndex={0}
      >
        <div className="jp-ExecAgent-cells">
          {runs.hasEarlier && (
            <p className="jp-ExecAgent-more">
              <TextButton onClick={() => void runs.showEarlier()}>
                {trans.__('Show earlier runs')}
              </TextButton>
            </p>
          )}
          {shown.toReversed().map(run => (
            <RunCell key={run.run_id} run={run} revealed={run.run_id === target?.runId} />
          ))}
          {laterCount > 0 && (
            <p className="jp-ExecAgent-more">
              <TextButton onClick={() => runs.showLater()}>
                {trans.__('Show later runs')}
              </TextButton>
            </p>
          )}
          {runs.isLoaded && shown.length === 0 && (
            <p className="jp-ExecAgent-placeholder">{trans.__('No runs yet.')}</p>
          )}
          <Problem model={runs} />
        </div>
      </div>
      {!runs.isFollowing && (
        <button className="jp-ExecAgent-follow" onClick={() => runs.follow()}>
          {trans.__('Jump to the latest')}
        </button>
      )}
    </div>
  );
}
