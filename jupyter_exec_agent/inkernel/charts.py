"""One-line summaries of matplotlib figures, which the server sees only as pixels."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from . import KEY


class Charts:
    """Notes a summary on each displayed figure, and for each file that a figure is saved to."""

    def __init__(self, shell: Any) -> None:
        self.saved: dict[str, str] = {}
        format_object = shell.display_formatter.format

        def format_with_summary(thing: Any, *args: Any, **kwargs: Any) -> Any:
            data, metadata = format_object(thing, *args, **kwargs)
            figures = sys.modules.get("matplotlib.figure")
            if data and figures and isinstance(thing, figures.Figure):
                metadata = {**metadata, KEY: {"summary": summarize(thing)}}
            return data, metadata

        shell.display_formatter.format = format_with_summary
        if "matplotlib.figure" in sys.modules:
            self._watch_savefig(sys.modules["matplotlib.figure"])
        else:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "matplotlib.figure" else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_watch(module: Any) -> None:
                load(module)
                self._watch_savefig(module)

            setattr(spec.loader, "exec_module", load_and_watch)  # noqa: B010
        return spec

    def _watch_savefig(self, module: Any) -> None:
        savefig = module.Figure.savefig

        @functools.wraps(savefig)
        def save_and_note(figure: Any, fname: Any, *args: Any, **kwargs: Any) -> None:
            savefig(figure, fname, *args, **kwargs)
            if isinstance(fname, (str, os.PathLike)) and len(self.saved) < 200:
                self.saved[os.path.abspath(fname)] = summarize(figure)

        module.Figure.savefig = save_and_note


def summarize(figure: Any) -> str:
    parts = []
    # A summary is a courtesy: no figure may fail because of it.
    with contextlib.suppress(Exception):
        title = getattr(figure._suptitle, "get_text", str)()
        plots = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
        parts += [f'"{title}"'] * bool(title) + [f"{len(plots)} plots"] * (len(plots) > 1)
        parts += [_axes(axes) for axes in plots[:4]]
    return " | ".join(parts)[:600]


def _axes(axes: Any) -> str:
    titles = filter(None, (axes.get_title(side) for side in ("center", "left", "right")))
    parts = [f'"{title}"' for title in titles]
    parts.append(_axis("x", axes.xaxis, axes.dataLim.intervalx))
    parts.append(_axis("y", axes.yaxis, axes.dataLim.intervaly))
    series = [_series("line", line, len(line.get_xdata())) for line in axes.lines]
    series += [
        _series("scatter", points, len(points.get_offsets()))
        for points in axes.collections
        if type(points).__name__ == "PathCollection"
    ]
    series += [
        _series("bars", bars, len(bars)) for bars in axes.containers if hasattr(bars, "patches")
    ]
    series += ["image {}x{}".format(*image.get_size()) for image in axes.images]
    if series:
        more = f" and {len(series) - 6} more" if len(series) > 6 else ""
        parts.append("series: " + ", ".join(series[:6]) + more)
    return "; ".join(parts)


def _series(kind: str, artist: Any, count: int) -> str:
    label = artist.get_label() or "_"
    return f"{kind} of {count}" if label.startswith("_") else f"{label} ({kind} of {count})"


def _axis(name: str, axis: Any, interval: Any) -> str:
    low, high = interval
    formatter = type(axis.get_major_formatter()).__name__
    if "Date" in formatter:
        from_number = sys.modules["matplotlib.dates"].num2date
        span = f"{from_number(low):%Y-%m-%d} to {from_number(high):%Y-%m-%d}"
    elif formatter in ("StrCategoryFormatter", "FuncFormatter", "FixedFormatter"):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        span = ", ".join(labels if len(labels) <= 6 else [*labels[:3], "…", labels[-1]])
    else:
        span = f"{low:.5g} to {high:.5g}" if low <= high else "no data"
    scale = "" if axis.get_scale() == "linear" else f", {axis.get_scale()}"
    return f"{name}: {axis.get_label_text()} [{span}{scale}]".replace(":  ", ": ")
