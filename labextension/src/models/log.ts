import type { ILogPage, Stream } from '@jupyter-exec-agent/wire';
import type { IChange, IConnection } from '../tokens';
import { LiveModel } from './live';

const PAGE_LINES = 200;

/** Where a page starts. */
interface IPosition {
  line: number;
  /** The offset within the line, if the line is too long for one reply. */
  offset?: number;
}

/** A run's full log, one page at a time. */
export class LogModel extends LiveModel {
  constructor(
    private readonly _connection: IConnection,
    private readonly _runId: string
  ) {
    super(_connection.feed);
  }

  stream: Stream = 'stdout';
  page: ILogPage | null = null;

  get hasPrevious(): boolean {
    return this._position.line > 1 || Boolean(this._position.offset);
  }

  get hasNext(): boolean {
    return this._nextPosition !== null;
  }

  setStream(stream: Stream): Promise<void> {
    this.stream = stream;
    return this.first();
  }

  first(): Promise<void> {
    return this._jumpTo(1);
  }

  last(): Promise<void> {
    return this._jumpTo((this.page?.total_lines ?? 0) - PAGE_LINES + 1);
  }

  next(): Promise<void> {
    const position = this._nextPosition;
    if (position) {
      this._history.push(this._position);
      this._position = position;
    }
    return this.refresh();
  }

  /** A page can be cut short by its size, so the previous start is remembered and not computed. */
  previous(): Promise<void> {
    this._position = this._history.pop() ?? { line: Math.max(1, this._position.line - PAGE_LINES) };
    return this.refresh();
  }

  protected isAffectedBy(change: IChange): boolean {
    return change.run_ids.includes(this._runId);
  }

  protected async load(): Promise<void> {
    const { line, offset } = this._position;
    this.page = await this._connection.client.log(this._runId, {
      stream: this.stream,
      start_line: line,
      end_line: line + PAGE_LINES - 1,
      offset
    });
  }

  private get _nextPosition(): IPosition | null {
    const page = this.page;
    if (page?.next_line) {
      return { line: page.next_line, offset: page.next_offset ?? undefined };
    }
    if (page && page.end_line < page.total_lines) {
      return { line: page.end_line + 1 };
    }
    return null;
  }

  private _jumpTo(line: number): Promise<void> {
    this._history = [];
    this._position = { line: Math.max(1, line) };
    return this.refresh();
  }

  private _position: IPosition = { line: 1 };
  /** The starts of the pages that `next` has left, oldest first. */
  private _history: IPosition[] = [];
}
