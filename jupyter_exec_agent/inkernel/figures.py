"""Notices each matplotlib figure that code displays or saves, and reports on them after a run."""

from __future__ import annotations

import base64
import contextlib
import io
import os
import sys
from typing import Any

from . import patches
from .charts import is_empty, summarize
from .figure_windows import FigureWindows
from .fonts import FontFallback
from .pictures import Picture, PictureTracker
from .protocol import KEY, DisplayNotes, RunReport, RunSetup
from .request import CurrentRequest
from .saved_figures import SavedFigures

_MAX_PICTURES = 200


class FigureObserver:
    """Gives each image of a figure its summary, and knows which images show the same thing."""

    def __init__(self, shell: Any, current: CurrentRequest) -> None:
        self._tracker = PictureTracker()
        self._windows = FigureWindows(self._tracker, current)
        self._fonts = FontFallback(current)
        self._saved = SavedFigures()
        self._pictures: list[Picture] = []
        """Those of which the current run made an image."""
        self._original_savefig: patches.Function | None = None
        patches.wrap_display_format(shell, self._format)
        patches.call_after_import("matplotlib.figure", self._patch_matplotlib)
        patches.call_after_import("matplotlib.pyplot", self._windows.patch_pyplot)
        patches.call_after_import("PIL.ImageShow", self._patch_pillow)

    def before_run(self) -> None:
        for picture in self._pictures:
            picture.hashes.clear()
        self._pictures = []
        self._saved = SavedFigures()

    def after_run(self, setup: RunSetup, failed: bool) -> RunReport:
        """Shows and closes what the run left open. Returns our part of its report."""
        if self._original_savefig is None:  # matplotlib is not imported
            return {}
        with contextlib.suppress(Exception):  # the code did its work, whatever becomes of ours
            self._windows.after_run(failed)
        self._saved.copy_unseen(setup["env"]["EXEC_OUTPUT_DIR"])
        return {
            "charts": self._saved.summaries(),
            "same_images": [one.hashes for one in self._pictures if len(one.hashes) > 1],
            **self._fonts.take_report(),
        }

    def _patch_matplotlib(self) -> None:
        self._original_savefig = patches.decorate_savefig(self._note_saved_figures)
        with contextlib.suppress(AttributeError, KeyError):  # it needs matplotlib 3.5
            self._fonts.patch_matplotlib()

    def _patch_pillow(self) -> None:
        patches.prefer_ipython_image_viewer()

    def _format(self, original: patches.Function, value: Any, *args: Any, **kwargs: Any) -> Any:
        if self._original_savefig is None:
            return original(value, *args, **kwargs)
        if not isinstance(value, sys.modules["matplotlib.figure"].Figure):
            data, metadata = original(value, *args, **kwargs)
            if "image/png" in data:  # it may be a saved figure's file
                self._saved.note_display(_decoded(data["image/png"]))
            return data, metadata

        before = self._tracker.unchanged(value)
        data, metadata = original(value, *args, **kwargs)
        if not data:
            return data, metadata
        # IPython learns to draw a figure only when the inline backend is loaded.
        is_text_only = list(data) == ["text/plain"] and not any(kwargs.values())
        if is_text_only and not is_empty(value):
            image = io.BytesIO()
            self._original_savefig(value, image, format="png", bbox_inches="tight", backend="agg")
            data = {**data, "image/png": base64.b64encode(image.getvalue()).decode()}
        picture = self._record(value, before)
        picture.mark_shown()
        if encoded := data.get("image/png") or data.get("image/jpeg"):
            picture.add_image(_decoded(encoded))
        return data, {**metadata, KEY: DisplayNotes(summary=picture.summary)}

    def _note_saved_figures(self, savefig: patches.Function) -> patches.Function:
        def save_and_note(figure: Any, fname: Any, *args: Any, **kwargs: Any) -> None:
            before = self._tracker.unchanged(figure)
            savefig(figure, fname, *args, **kwargs)
            path = _path_of(figure, fname, kwargs.get("format"))
            if path is None or self._saved.is_full:  # no summary is needed, so spend no time
                self._tracker.record(figure, before, before.summary if before else "")
                return
            picture = self._record(figure, before)
            if hasattr(kwargs.get("bbox_inches"), "bounds"):  # only a part of the figure
                picture = Picture(f"part of: {picture.summary}")
            self._saved.add(path, picture)

        return save_and_note

    def _record(self, figure: Any, before: Picture | None) -> Picture:
        picture = self._tracker.record(figure, before, summarize(figure))
        if picture not in self._pictures and len(self._pictures) < _MAX_PICTURES:
            self._pictures.append(picture)
        return picture


def _path_of(figure: Any, target: Any, file_format: str | None) -> str | None:
    """The file that `savefig` wrote. None if it was given a buffer or an open file."""
    if not isinstance(target, (str, os.PathLike)):
        return None
    path = os.fsdecode(target)
    if not os.path.splitext(path)[1] and not file_format:
        path += f".{figure.canvas.get_default_filetype()}"  # as matplotlib does
    return path


def _decoded(image: Any) -> bytes:
    """A formatter gives an image as bytes or in base64."""
    with contextlib.suppress(ValueError, TypeError):
        return image if isinstance(image, bytes) else base64.b64decode(image)
    return b""
