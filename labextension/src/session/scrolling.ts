import type { RunsModel } from '../models/runs';

/** Scroll positions are fractional. */
const SLACK_PX = 2;

/**
 * Keeps the timeline at its end while the runs are followed, and otherwise on the cell that the
 * person reads, while cells around it come, go and grow. Scrolling up holds the runs, and
 * scrolling down to the end follows them again.
 *
 * The browser's own anchoring will not do: it is off at the very top, and its scrolling cannot
 * be told from the person's.
 */
export class ScrollKeeper {
  /** `_track` lies between the scroller and the cells. */
  constructor(
    private readonly _scroller: HTMLElement,
    private readonly _track: HTMLElement,
    private readonly _cells: HTMLElement,
    private readonly _runs: RunsModel
  ) {
    this._resizes.observe(_scroller);
    this._resizes.observe(_cells);
    _scroller.addEventListener('scroll', this._onScroll, { passive: true });
  }

  dispose(): void {
    this._resizes.disconnect();
    this._scroller.removeEventListener('scroll', this._onScroll);
  }

  /** Put a run's cell at the top, and keep it there while its neighbours load. */
  reveal(runId: string): void {
    const cell = this._allCells().find(cell => cell.dataset.runId === runId);
    this._anchor = cell ? { cell, offset: 0 } : null;
    this.settle();
  }

  /** Scroll to where the view belongs. */
  settle(): void {
    if (this._scroller.clientHeight === 0) {
      return;
    }
    // The person may have scrolled since the last scroll event.
    this._onScroll();
    // The track shrinks only here, so shrinking cells never make the browser scroll.
    this._track.style.height = `${this._cells.offsetHeight}px`;
    if (this._runs.isFollowing) {
      this._scroller.scrollTop = this._scroller.scrollHeight;
      this._dropAnchor();
    } else if (this._anchor?.cell.isConnected) {
      this._scroller.scrollTop = this._anchor.cell.offsetTop - this._anchor.offset;
    }
    this._top = this._scroller.scrollTop;
  }

  private readonly _onScroll = (): void => {
    const { scrollTop, scrollHeight, clientHeight } = this._scroller;
    const moved = scrollTop - this._top;
    if (moved === 0 || clientHeight === 0) {
      return;
    }
    this._top = scrollTop;
    this._dropAnchor();
    const atEnd = scrollHeight - clientHeight - scrollTop <= SLACK_PX;
    if (this._runs.isFollowing && moved < 0 && !atEnd) {
      this._runs.hold();
    } else if (!this._runs.isFollowing && moved > 0 && atEnd && this._runs.laterCount === 0) {
      this._runs.follow();
    }
  };

  /** Remember the first cell in sight, and where it is. */
  private _dropAnchor(): void {
    const top = this._scroller.scrollTop;
    const cell = this._allCells().find(cell => cell.offsetTop + cell.offsetHeight > top);
    this._anchor = cell ? { cell, offset: cell.offsetTop - top } : null;
  }

  private _allCells(): HTMLElement[] {
    return [...this._cells.querySelectorAll<HTMLElement>(':scope > [data-run-id]')];
  }

  private readonly _resizes = new ResizeObserver(() => this.settle());
  private _anchor: { cell: HTMLElement; offset: number } | null = null;
  /** Where the scroller was last seen or put. Any other position is the person's doing. */
  private _top = 0;
}
