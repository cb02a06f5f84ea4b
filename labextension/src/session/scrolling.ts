import type { RunsModel } from '../models/runs';

/** Scroll positions are fractional, so this close to the end counts as the end. */
const END_TOLERANCE_PX = 2;

/**
 * Controls the timeline's scroll position as cells are added, removed and resized.
 *
 * While the runs are followed, it stays at the end. Otherwise it stays on the cell that the person
 * is reading. Scrolling up stops following, and scrolling down to the end resumes it.
 *
 * The browser's own scroll anchoring is not enough: it is off at the very top, and its scrolling
 * cannot be told from the person's.
 */
export class ScrollController {
  /** `_scroller` contains `_sizer`, whose height is set here, and that contains `_cells`. */
  constructor(
    private readonly _scroller: HTMLElement,
    private readonly _sizer: HTMLElement,
    private readonly _cells: HTMLElement,
    private readonly _runs: RunsModel
  ) {
    this._resizeObserver.observe(_scroller);
    this._resizeObserver.observe(_cells);
    _scroller.addEventListener('scroll', this._onScroll, { passive: true });
  }

  dispose(): void {
    this._resizeObserver.disconnect();
    this._scroller.removeEventListener('scroll', this._onScroll);
  }

  /** Put a run's cell at the top, and keep it there while its neighbours load. */
  reveal(runId: string): void {
    const cell = this._allCells().find(cell => cell.dataset.runId === runId);
    this._anchor = cell ? { cell, offset: 0 } : null;
    this.restorePosition();
  }

  /** Scroll to the end if the runs are followed, and otherwise back to the anchor. */
  restorePosition(): void {
    if (this._scroller.clientHeight === 0) {
      return;
    }
    // The person may have scrolled since the last scroll event.
    this._onScroll();
    // The sizer shrinks only here, so shrinking cells never make the browser scroll.
    this._sizer.style.height = `${this._cells.offsetHeight}px`;
    if (this._runs.isFollowing) {
      this._scroller.scrollTop = this._scroller.scrollHeight;
      this._saveAnchor();
    } else if (this._anchor?.cell.isConnected) {
      this._scroller.scrollTop = this._anchor.cell.offsetTop - this._anchor.offset;
    }
    this._lastScrollTop = this._scroller.scrollTop;
  }

  private readonly _onScroll = (): void => {
    const { scrollTop, scrollHeight, clientHeight } = this._scroller;
    const moved = scrollTop - this._lastScrollTop;
    if (moved === 0 || clientHeight === 0) {
      return;
    }
    this._lastScrollTop = scrollTop;
    this._saveAnchor();
    const atEnd = scrollHeight - clientHeight - scrollTop <= END_TOLERANCE_PX;
    if (this._runs.isFollowing && moved < 0 && !atEnd) {
      this._runs.stopFollowing();
    } else if (!this._runs.isFollowing && moved > 0 && atEnd && this._runs.laterCount === 0) {
      this._runs.follow();
    }
  };

  /** Remember the first visible cell, and its distance from the top of the viewport. */
  private _saveAnchor(): void {
    const top = this._scroller.scrollTop;
    const cell = this._allCells().find(cell => cell.offsetTop + cell.offsetHeight > top);
    this._anchor = cell ? { cell, offset: cell.offsetTop - top } : null;
  }

  private _allCells(): HTMLElement[] {
    return [...this._cells.querySelectorAll<HTMLElement>(':scope > [data-run-id]')];
  }

  private readonly _resizeObserver = new ResizeObserver(() => this.restorePosition());
  private _anchor: { cell: HTMLElement; offset: number } | null = null;
  /** The last position that was read or set here. Any other means that the person scrolled. */
  private _lastScrollTop = 0;
}
