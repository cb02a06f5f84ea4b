import type { ISession } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { PagingButton } from '../components/buttons';
import { useServices } from '../components/context';
import { LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import type { RunsModel } from '../models/runs';
import { RunCell } from './runcell';
import { ScrollController } from './scrolling';

interface IProps {
  session: ISession;
  runs: RunsModel;
  /** A run to scroll to. Each new object scrolls again. */
  target: { runId: string } | null;
}

/** A session's runs as scrolling cells, oldest first. */
export function Timeline({ session, runs, target }: IProps): React.ReactElement {
  const { trans } = useServices();
  const { shown, laterCount, isFollowing } = useLiveModel(runs);
  const scroller = React.useRef<HTMLDivElement>(null);
  const sizer = React.useRef<HTMLDivElement>(null);
  const cells = React.useRef<HTMLDivElement>(null);
  const controller = React.useRef<ScrollController>();

  React.useLayoutEffect(() => {
    if (scroller.current && sizer.current && cells.current) {
      controller.current = new ScrollController(
        scroller.current,
        sizer.current,
        cells.current,
        runs
      );
    }
    return () => controller.current?.dispose();
  }, [runs]);

  // The window of runs can move without changing its height, which no resize would report.
  const oldest = shown.at(-1)?.run_id;
  React.useLayoutEffect(() => controller.current?.restorePosition(), [isFollowing, oldest]);

  React.useLayoutEffect(() => {
    if (target) {
      controller.current?.reveal(target.runId);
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
        <div ref={sizer}>
          <div ref={cells} className="jp-ExecAgent-cells">
            {runs.hasEarlier && (
              <PagingButton onClick={() => runs.showEarlier()}>
                {trans.__('Show earlier runs')}
              </PagingButton>
            )}
            {shown.toReversed().map(run => (
              <RunCell
                key={run.run_id}
                run={run}
                revealed={run.run_id === target?.runId}
                canFork={session.can_checkpoint}
                canGoBack={session.can_checkpoint && session.state !== 'closed'}
              />
            ))}
            {laterCount > 0 && (
              <PagingButton onClick={() => runs.showLater()}>
                {trans.__('Show later runs')}
              </PagingButton>
            )}
            {runs.isLoaded && shown.length === 0 && (
              <p className="jp-ExecAgent-placeholder">{trans.__('No runs yet.')}</p>
            )}
            <LoadError model={runs} />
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
