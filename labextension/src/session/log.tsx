import * as React from 'react';
import { TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import { LogModel } from '../models/log';

/** A run's full stdout or stderr, with buttons to page through it. */
export function Log({ runId }: { runId: string }): React.ReactElement {
  const { agent, trans } = useServices();
  const log = useLiveModel(React.useMemo(() => new LogModel(agent, runId), [agent, runId]));
  const { page } = log;
  return (
    <section className="jp-ExecAgent-log" aria-label={trans.__('Full log')}>
      <div className="jp-ExecAgent-logBar">
        {(['stdout', 'stderr'] as const).map(stream => (
          <TextButton
            key={stream}
            aria-pressed={log.stream === stream}
            onClick={() => void log.setStream(stream)}
          >
            {stream}
          </TextButton>
        ))}
        <span className="jp-ExecAgent-detail" role="status">
          {page &&
            (page.total_lines === 0
              ? trans.__('Nothing was written.')
              : trans.__('Lines %1–%2 of %3', page.start_line, page.end_line, page.total_lines))}
        </span>
        <TextButton disabled={!log.hasPrevious} onClick={() => void log.first()}>
          {trans.__('First')}
        </TextButton>
        <TextButton disabled={!log.hasPrevious} onClick={() => void log.previous()}>
          {trans.__('Previous')}
        </TextButton>
        <TextButton disabled={!log.hasNext} onClick={() => void log.next()}>
          {trans.__('Next')}
        </TextButton>
        <TextButton disabled={!log.hasNext} onClick={() => void log.last()}>
          {trans.__('Last')}
        </TextButton>
      </div>
      <LoadError model={log} />
      {page?.text && (
        <pre key={page.start_line} tabIndex={0}>
          {page.text}
        </pre>
      )}
    </section>
  );
}
