"""Notices each matplotlib figure that code displays, shows or saves, and attaches its summary."""

from __future__ import annotations

import base64
import io
import os
import sys
import weakref
from typing import Any

from IPython.display import publish_display_data

from . import patches
from .charts import summarize
from .protocol import KEY, DisplayNotes

_MAX_SAVED_FIGURES = 200


class FigureObserver:
    """Puts a summary in each displayed figure's metadata, and keeps one for each saved figure."""

    def __init__(self, shell: Any) -> None:
        self.saved: dict[str, str] = {}
        """Summaries by the real path of the file. The runner clears it before each run."""
        patches.wrap_display_format(shell, self._format)
        patches.call_after_import("matplotlib.figure", self._patch_matplotlib)

    def _patch_matplotlib(self) -> None:
        savefig = patches.decorate_savefig(self._note_saved_figures)
        patches.decorate_figure_show(lambda show: _show_as_display(show, savefig))

    def _format(self, original: patches.Function, value: Any, *args: Any, **kwargs: Any) -> Any:
        data, metadata = original(value, *args, **kwargs)
        module = sys.modules.get("matplotlib.figure")
        if data and module and isinstance(value, module.Figure):
            metadata = {**metadata, KEY: DisplayNotes(summary=summarize(value))}
        return data, metadata

    def _note_saved_figures(self, savefig: patches.Function) -> patches.Function:
        def save_and_note(figure: Any, fname: Any, *args: Any, **kwargs: Any) -> None:
            savefig(figure, fname, *args, **kwargs)
            if isinstance(fname, (str, os.PathLike)) and len(self.saved) < _MAX_SAVED_FIGURES:
                path = os.path.realpath(fname)
                if not os.path.splitext(path)[1] and not kwargs.get("format"):
                    path += f".{figure.canvas.get_default_filetype()}"  # as matplotlib does
                self.saved[path] = summarize(figure)

        return save_and_note


def _show_as_display(show: patches.Function, savefig: patches.Function) -> patches.Function:
    """A `show` that makes a display if the backend is Agg, which has no screen."""
    shown: weakref.WeakSet[Any] = weakref.WeakSet()

    def show_as_output(manager: Any) -> None:
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot is None or pyplot.get_backend().lower() != "agg":
            show(manager)
            return
        # Agg leaves figures open, so each `pyplot.show()` comes here for the earlier ones too.
        figure = manager.canvas.figure
        if figure in shown and figure is not pyplot.gcf():
            return
        shown.add(figure)
        image = io.BytesIO()
        savefig(figure, image, format="png", bbox_inches="tight")
        metadata = {KEY: DisplayNotes(summary=summarize(figure))}
        png = base64.b64encode(image.getvalue()).decode()
        publish_display_data({"image/png": png, "text/plain": repr(figure)}, metadata)

    return show_as_output
