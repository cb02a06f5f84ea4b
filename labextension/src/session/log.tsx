import type { ILogPage } from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';
import * as React from 'react';
import { TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import { NumberForm } from '../components/numberform';
import { LogModel } from '../models/log';

const MAX_SEARCH_LENGTH = 400;

/** A run's full stdout or stderr, to page through, search, or open at a line. */
export function Log({ runId }: { runId: string }): React.ReactElement {
  const { agent, trans } = useServices();
  const log = useLiveModel(React.useMemo(() => new LogModel(agent, runId), [agent, runId]));
  const [text, setText] = React.useState('');
  const { page } = log;
  const search = (event: React.FormEvent) => {
    event.preventDefault();
    void log.search(text);
  };
  const onType = ({ target: { value } }: React.ChangeEvent<HTMLInputElement>) => {
    setText(value);
    if (value === '' && log.foundText) {
      void log.search('');
    }
  };
  return (
    <section className="jp-ExecAgent-log" aria-label={trans.__('Full log')}>
      <div className="jp-ExecAgent-pagingBar">
        {(['stdout', 'stderr'] as const).map(stream => (
          <TextButton
            key={stream}
            aria-pressed={log.stream === stream}
            onClick={() => void log.setStream(stream)}
          >
            {stream}
          </TextButton>
        ))}
        <form className="jp-mod-grow" onSubmit={search}>
          <input
            className="jp-ExecAgent-input"
            type="search"
            aria-label={trans.__('Search the log')}
            placeholder={trans.__('Search the log, with Enter')}
            maxLength={MAX_SEARCH_LENGTH}
            value={text}
            onChange={onType}
          />
        </form>
        <NumberForm label={trans.__('Go to line')} onSubmit={line => void log.goTo(line)} />
      </div>
      <div className="jp-ExecAgent-pagingBar">
        <span className="jp-ExecAgent-facts" role="status">
          {page && describePage(page, log, trans)}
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
        <TextButton disabled={!log.hasNext || log.foundText !== ''} onClick={() => void log.last()}>
          {trans.__('Last')}
        </TextButton>
      </div>
      <LoadError model={log} />
      {page?.text && <Lines log={log} page={page} />}
    </section>
  );
}

function Lines({ log, page }: { log: LogModel; page: ILogPage }): React.ReactElement {
  const { trans } = useServices();
  const scroller = React.useRef<HTMLPreElement>(null);
  const { foundText, isFromEnd, stream } = log;
  React.useLayoutEffect(() => {
    scroller.current?.scrollTo(0, isFromEnd ? scroller.current.scrollHeight : 0);
  }, [page.start_line, page.end_line, foundText, isFromEnd, stream]);

  React.useEffect(() => {
    // The log may open below the edge of the view. The timeline has made room a frame later.
    const reveal = () => scroller.current?.parentElement?.scrollIntoView({ block: 'nearest' });
    const frame = requestAnimationFrame(() => setTimeout(reveal));
    return () => cancelAnimationFrame(frame);
  }, []);

  const goTo = (line: number) => {
    // The button is about to disappear.
    scroller.current?.focus();
    void log.goTo(line);
  };
  const digits = { '--jp-exec-agent-digits': String(page.end_line).length } as React.CSSProperties;
  return (
    <pre ref={scroller} tabIndex={0} style={digits}>
      {page.text.split(/(?<=\n)/).map((text, index) => {
        const [prefix = '', found] = foundText ? (/^(\d+): /.exec(text) ?? []) : [];
        const line = found ? Number(found) : page.start_line + index;
        return found ? (
          <button
            key={line}
            data-line={line}
            title={trans.__('Show line %1 in the log', line)}
            onClick={() => goTo(line)}
          >
            {text.slice(prefix.length)}
          </button>
        ) : (
          <span key={line} data-line={line} aria-current={line === log.markedLine}>
            {text}
          </span>
        );
      })}
    </pre>
  );
}

function describePage(page: ILogPage, log: LogModel, trans: TranslationBundle): string {
  const { foundText, stream } = log;
  const range = [page.start_line, page.end_line, page.total_lines].map(n => n.toLocaleString());
  if (page.total_lines === 0) {
    return trans.__('Nothing was written.');
  }
  if (!foundText) {
    return trans.__('Lines %1–%2 of %3', ...range);
  }
  const count = page.text.split('\n').length - 1;
  const matches = trans._n('%1 line matches in %2', '%1 lines match in %2', count, stream);
  return `${matches} · ${trans.__('Searched lines %1–%2 of %3', ...range)}`;
}
