"""Makes pyplot code that was written for a desktop or a batch job work with no screen.

A display stands in for a window. `show()` displays the open figures and closes them, as a person
closes the windows before a script goes on.
"""

from __future__ import annotations

import sys
import time
import weakref
from typing import Any

from IPython.display import display

from . import patches
from .charts import is_empty
from .pictures import PictureTracker
from .request import CurrentRequest

_FILE_BACKENDS = ("agg", "cairo", "pdf", "pgf", "ps", "svg", "template")
_WINDOW_BACKEND_PREFIXES = ("gtk", "macosx", "qt", "tk", "webagg", "wx")


class FigureWindows:
    """Decides when pyplot's figures are displayed, and when they are closed."""

    def __init__(self, tracker: PictureTracker, current: CurrentRequest) -> None:
        self._tracker = tracker
        self._current = current
        self._pyplot: Any = None
        self._last_closed: Any = None
        """The figure that was current until it was closed for having been shown or saved."""
        self._pending: list[Any] = []
        """Figures to display once they are finished: when they are closed, or the run ends."""
        self._left_open: weakref.WeakSet[Any] = weakref.WeakSet()
        """By earlier runs."""

    def patch_pyplot(self) -> None:
        self._pyplot = sys.modules["matplotlib.pyplot"]
        patches.decorate_pyplot("switch_backend", self._switch_backend)
        patches.decorate_pyplot("show", self._show)
        patches.decorate_pyplot("pause", self._pause)
        patches.decorate_pyplot("savefig", self._savefig)
        patches.decorate_pyplot("close", self._close)
        patches.decorate_figure_show(self._show_figure)

    def after_run(self, failed: bool) -> None:
        """Close the finished figures, so that the next run's `plot` does not draw on top of them.

        A figure that was neither shown nor saved stays open for the next run to add to, unless
        a failed run began it: that run's code is likely to be sent again.
        """
        if self._pyplot is None:
            return
        pending, self._pending = self._pending, []
        self._display_changed(pending)
        figures = patches.open_figures()
        # In interactive mode, the inline backend has closed all that its settings ask it to.
        if figures and (
            self._writes_files() or (self._is_inline() and not self._pyplot.isinteractive())
        ):
            self._close_figures(
                [
                    figure
                    for figure in figures
                    if self._tracker.has_image(figure) or (failed and figure not in self._left_open)
                ]
            )
        self._left_open = weakref.WeakSet(patches.open_figures())

    # Decorators of matplotlib's functions

    def _switch_backend(self, original: patches.Function) -> patches.Function:
        def switch_backend(newbackend: Any) -> None:
            # A window would fail to open, or else wait for a person to close it.
            opens_windows = str(newbackend).lower().startswith(_WINDOW_BACKEND_PREFIXES)
            original("agg" if opens_windows and self._current.is_from_server else newbackend)

        return switch_backend

    def _show(self, original: patches.Function) -> patches.Function:
        def show(*args: Any, **kwargs: Any) -> Any:
            figures = patches.open_figures()
            if not figures and self._last_closed is not None:
                self._display_changed([self._last_closed])
            if not self._writes_files():
                return original(*args, **kwargs)
            try:
                self._display_changed(sorted(figures, key=lambda figure: figure.number))
            finally:  # a figure that cannot be drawn would fail every later `show` too
                self._close_figures(figures)
            return None

        return show

    def _show_figure(self, original: patches.Function) -> patches.Function:
        def show(figure: Any, *args: Any, **kwargs: Any) -> None:
            if self._writes_files():
                display(figure)
            elif self._is_inline() and self._current.setup:
                self._display_later([figure])  # else the end of the cell would display it again
            else:
                original(figure, *args, **kwargs)

        return show

    def _pause(self, original: patches.Function) -> patches.Function:
        def pause(interval: float) -> None:
            if not self._current.setup or not (self._writes_files() or self._is_inline()):
                original(interval)
                return
            # This is a frame of an animation. Its last frame is the one that tells the result.
            self._display_later(patches.open_figures() or [self._last_closed])
            time.sleep(max(interval, 0))

        return pause

    def _savefig(self, original: patches.Function) -> patches.Function:
        def savefig(*args: Any, **kwargs: Any) -> Any:
            if self._last_closed is not None and not patches.open_figures():
                return self._last_closed.savefig(*args, **kwargs)  # pyplot would save a blank one
            return original(*args, **kwargs)

        return savefig

    def _close(self, original: patches.Function) -> patches.Function:
        def close(*args: Any, **kwargs: Any) -> None:
            current = patches.open_figures()[-1:]
            original(*args, **kwargs)
            still_open = patches.open_figures()
            closed = [figure for figure in self._pending if figure not in still_open]
            self._pending = [figure for figure in self._pending if figure in still_open]
            self._display_changed(closed)
            # The inline backend closes what it has shown through this function too.
            was_shown = current and not still_open and self._tracker.is_shown(current[0])
            self._last_closed = current[0] if was_shown else None

        return close

    # Helpers

    def _writes_files(self) -> bool:
        return self._pyplot.get_backend().lower() in _FILE_BACKENDS

    def _is_inline(self) -> bool:
        return bool(self._pyplot.get_backend().endswith("inline"))

    def _display_later(self, figures: list[Any]) -> None:
        for figure in figures:
            if figure is not None and figure not in self._pending:
                self._pending.append(figure)

    def _display_changed(self, figures: list[Any]) -> None:
        for figure in figures:
            # `clf()` after a `show()` leaves an empty figure open.
            if not is_empty(figure) and not self._tracker.is_shown(figure):
                display(figure)

    def _close_figures(self, figures: list[Any]) -> None:
        """Close figures that the code has not closed, and so may still use."""
        for figure in figures:
            canvas = figure.canvas
            self._pyplot.close(figure)
            figure.set_canvas(canvas)  # closing takes it away, with methods such as `buffer_rgba`
        if figures and not patches.open_figures():
            self._last_closed = figures[-1]
