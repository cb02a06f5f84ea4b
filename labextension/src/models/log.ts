import type { ILogPage, ILogRange, Stream } from '@jupyter-exec-agent/wire';
import type { IChange, IConnection } from '../tokens';
import { LiveModel } from './live';

const PAGE_LINES = 200;

/** A run's full log, one page at a time: all its lines, or those that have a text. */
export class LogModel extends LiveModel {
  constructor(
    private readonly _connection: IConnection,
    private readonly _runId: string
  ) {
    super(_connection.feed);
  }

  stream: Stream = 'stdout';
  page: ILogPage | null = null;
  /** The text that the lines of `page` were searched for. Each then starts with its number. */
  foundText = '';
  /** The line that the person went to. */
  markedLine: number | null = null;

  get hasPrevious(): boolean {
    return this._history.length > 0 || this._previousRange !== null;
  }

  get hasNext(): boolean {
    return this._nextRange !== null;
  }

  /** Whether `page` was read from its end, where a reader then starts. */
  get isFromEnd(): boolean {
    return this._range.from_end === true;
  }

  setStream(stream: Stream): Promise<void> {
    this.stream = stream;
    return this.first();
  }

  /** Show only the lines that have this text, in any case. With no text, show all. */
  search(text: string): Promise<void> {
    this._searchText = text;
    return this.first();
  }

  /** Leave any search, and show the page that starts at this line, or else the last page. */
  goTo(line: number): Promise<void> {
    this._searchText = '';
    const isPastEnd = line > (this.page?.total_lines ?? Infinity);
    return isPastEnd ? this.last() : this._jumpTo({ start_line: line }, line);
  }

  first(): Promise<void> {
    return this._jumpTo({ start_line: 1 });
  }

  /** The last page follows a log that grows. */
  last(): Promise<void> {
    return this._jumpTo(upTo(this.page?.total_lines ?? 1, undefined));
  }

  next(): Promise<void> {
    const range = this._nextRange;
    if (range) {
      this._history.push(this._range);
      this._range = range;
    }
    return this.refresh();
  }

  /** A page can be cut short by its size, so the pages that `next` has left are remembered. */
  previous(): Promise<void> {
    this._range = this._history.pop() ?? this._previousRange ?? this._range;
    return this.refresh();
  }

  protected isAffectedBy(change: IChange): boolean {
    return change.run_ids.includes(this._runId);
  }

  protected async load(): Promise<void> {
    const text = this._searchText;
    const { start_line: start = 1, from_end: fromEnd } = this._range;
    const filter = text ? { pattern: `(?i)${escapeRegExp(text)}` } : {};
    const end = text || fromEnd ? undefined : start + PAGE_LINES - 1;
    const range = { stream: this.stream, end_line: end, ...this._range, ...filter };
    this.page = await this._connection.client.log(this._runId, range);
    this.foundText = text;
  }

  private get _nextRange(): ILogRange | null {
    const page = this.page;
    if (page?.next_line) {
      return { start_line: page.next_line, offset: page.next_offset ?? undefined };
    }
    return page && page.end_line < page.total_lines ? { start_line: page.end_line + 1 } : null;
  }

  private get _previousRange(): ILogRange | null {
    const page = this.page;
    if (!page || this.foundText) {
      return null;
    }
    const line = page.start_line;
    // In a line that is longer than a page, go to its start.
    if (page.start_offset || this._range.offset) {
      return { start_line: line };
    }
    return line > 1 ? upTo(line - 1, line - 1) : null;
  }

  private _jumpTo(range: ILogRange, markedLine: number | null = null): Promise<void> {
    this._history = [];
    this._range = range;
    this.markedLine = markedLine;
    return this.refresh();
  }

  private _searchText = '';
  private _range: ILogRange = { start_line: 1 };
  /** The pages that `next` has left, oldest first. */
  private _history: ILogRange[] = [];
}

/** A page that has `lastLine`, however long the lines before it are. */
function upTo(lastLine: number, end: number | undefined): ILogRange {
  return { start_line: Math.max(1, lastLine - PAGE_LINES + 1), end_line: end, from_end: true };
}

function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
