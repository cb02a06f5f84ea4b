import type { ILogPage, Stream } from '@jupyter-exec-agent/wire';
import type { IChange, IConnection } from '../tokens';
import { LiveModel } from './live';

export const PAGE_LINES = 200;

interface IPosition {
  line: number;
  /** Within the line, for one that is longer than a reply. */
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
    return this._following !== null;
  }

  setStream(stream: Stream): Promise<void> {
    this.stream = stream;
    return this.first();
  }

  first(): Promise<void> {
    return this._jump(1);
  }

  last(): Promise<void> {
    return this._jump((this.page?.total_lines ?? 0) - PAGE_LINES + 1);
  }

  next(): Promise<void> {
    const following = this._following;
    if (following) {
      this._trail.push(this._position);
      this._position = following;
    }
    return this.refresh();
  }

  /** Pages are cut by size too, so only the trail knows where the one before began. */
  previous(): Promise<void> {
    this._position = this._trail.pop() ?? { line: Math.max(1, this._position.line - PAGE_LINES) };
    return this.refresh();
  }

  protected concerns(change: IChange): boolean {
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

  private get _following(): IPosition | null {
    const page = this.page;
    if (page?.next_line) {
      return { line: page.next_line, offset: page.next_offset ?? undefined };
    }
    return page && page.end_line < page.total_lines ? { line: page.end_line + 1 } : null;
  }

  private _jump(line: number): Promise<void> {
    this._trail = [];
    this._position = { line: Math.max(1, line) };
    return this.refresh();
  }

  private _position: IPosition = { line: 1 };
  private _trail: IPosition[] = [];
}
