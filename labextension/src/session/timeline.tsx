import * as React from 'react';
import { useServices } from '../components/context';
import { useLive } from '../components/hooks';
import { More } from '../components/more';
import { Problem } from '../components/problem';
import type { RunsModel } from '../models/runs';
import { RunCell } from './runcell';
import { ScrollKeeper } from './scrolling';

interface IProps {
  runs: RunsModel;
  /** A run to scroll to. Each new object scrolls again. */
  target: { runId: string } | null;
}

export function Timeline({ runs, target }: IProps): React.ReactElement {
  const { trans } = useServices();
  const { shown, laterCount, isFollowing } = useLive(runs);
  const scroller = React.useRef<HTMLDivElement>(null);
  const track = React.useRef<HTMLDivElement>(null);
  const cells = React.useRef<HTMLDivElement>(null);
  const keeper = React.useRef<ScrollKeeper>();

  React.useLayoutEffect(() => {
    if (scroller.current && track.current && cells.current) {
      keeper.current = new ScrollKeeper(scroller.current, track.current, cells.current, runs);
    }
    return () => keeper.current?.dispose();
  }, [runs]);

  // The window can move without changing its height.
  const oldest = shown.at(-1)?.run_id;
  React.useLayoutEffect(() => keeper.current?.settle(), [isFollowing, oldest]);

  React.useLayoutEffect(() => {
    if (target) {
      keeper.current?.reveal(target.runId);
    }
  }, [target]);

  return (
    <div className="jp-ExecAgent-timeline">
      <div
        ref={scroller}
        className="jp-ExecAgent-scroller"
        role="group"
        aria-label={trans.__('Timeline')}
        tabIndex={0}
      >
        <div ref={track}>
          <div ref={cells} className="jp-ExecAgent-cells">
            {runs.hasEarlier && (
              <More onClick={() => runs.showEarlier()}>{trans.__('Show earlier runs')}</More>
            )}
            {shown.toReversed().map(run => (
              <RunCell key={run.run_id} run={run} revealed={run.run_id === target?.runId} />
            ))}
            {laterCount > 0 && (
              <More onClick={() => runs.showLater()}>{trans.__('Show later runs')}</More>
            )}
            {runs.isLoaded && shown.length === 0 && (
              <p className="jp-ExecAgent-placeholder">{trans.__('No runs yet.')}</p>
            )}
            <Problem model={runs} />
          </div>
        </div>
      </div>
      {!isFollowing && (
        <button className="jp-ExecAgent-follow" onClick={() => runs.follow()}>
          {trans.__('Jump to the latest')}
        </button>
      )}
    </div>
  );
}
