"""One-line summaries of matplotlib figures, which the server sees only as pixels."""

from __future__ import annotations

import base64
import contextlib
import functools
import io
import os
import sys
import weakref
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from IPython.display import publish_display_data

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
                path = os.path.realpath(fname)
                if not os.path.splitext(path)[1] and not kwargs.get("format"):
                    path += f".{figure.canvas.get_default_filetype()}"
                self.saved[path] = summarize(figure)

        module.Figure.savefig = save_and_note
        _show_without_a_screen(savefig)


def _show_without_a_screen(savefig: Any) -> None:
    """After `matplotlib.use("Agg")`, which models like to write, `show()` would do nothing."""
    bases, shown = sys.modules["matplotlib.backend_bases"], weakref.WeakSet[Any]()
    show = bases.FigureManagerBase.show

    @functools.wraps(show)
    def show_as_output(manager: Any) -> None:
        figure, pyplot = manager.canvas.figure, sys.modules.get("matplotlib.pyplot")
        if pyplot is None or pyplot.get_backend().lower() != "agg":
            show(manager)
        # Figures stay open there, and each `show()` comes to all of them.
        elif figure not in shown or figure is pyplot.gcf():
            shown.add(figure)
            savefig(figure, image := io.BytesIO(), format="png", bbox_inches="tight")
            data = {"image/png": base64.b64encode(image.getvalue()).decode()}
            metadata = {KEY: {"summary": summarize(figure)}}
            publish_display_data({**data, "text/plain": repr(figure)}, metadata)

    bases.FigureManagerBase.show = show_as_output


def summarize(figure: Any) -> str:
    parts = []
    # A summary is a courtesy: no figure may fail because of it.
    with contextlib.suppress(Exception):
        title = getattr(figure._suptitle, "get_text", str)()
        plots = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
        parts += [f'"{title}"'] * bool(title) + [f"{len(plots)} plots"] * (len(plots) > 1)
        for axes in plots[:4]:
            parts.append(_axes(axes))
    return " | ".join(parts)[:600].encode(errors="replace").decode()


def _axes(axes: Any) -> str:
    titles = filter(None, (axes.get_title(side) for side in ("center", "left", "right")))
    parts = [f'"{title}"' for title in titles]
    wedges = [patch for patch in axes.patches if type(patch).__name__ == "Wedge"]
    if wedges:
        shares = [f"{w.get_label()} {(w.theta2 - w.theta1) / 360:.0%}".strip() for w in wedges]
        return "; ".join([*parts, f"pie of {_some(shares)}"])
    parts.append(_axis("x", axes.xaxis, axes.dataLim.intervalx))
    parts.append(_axis("y", axes.yaxis, axes.dataLim.intervaly))
    series = _all_series(axes)
    if series:
        parts.append(f"series: {_some(series)}")
    # Some libraries draw all groups as one series, and name them in the legend alone.
    legend = [text.get_text() for text in axes.legend_.get_texts()] if axes.legend_ else []
    if any(f"{name} (" not in parts[-1] for name in legend):
        parts.append(f"legend: {_some(legend)}")
    return "; ".join(parts)


def _all_series(axes: Any) -> list[str]:
    drawn, grouped = [], set()
    for group in axes.containers:
        grouped |= set(map(id, group.get_children()))
        kind = type(group).__name__.removesuffix("Container").lower()
        if kind == "bar":  # a histogram's label is on its first bar
            drawn.append(("bars", [group, *group[:1]], len(group)))
        elif kind in ("errorbar", "stem") and group[0] is not None:
            drawn.append((kind, [group], len(group[0].get_xdata())))
    drawn += [
        ("line", [line], len(line.get_xdata()))
        for line in axes.lines
        # A reference line, such as axvline's, spans the plot and is not data.
        if id(line) not in grouped and line.get_transform() is axes.transData
    ]
    drawn += [
        ("scatter", [points], len(points.get_offsets()))
        for points in axes.collections
        if type(points).__name__ == "PathCollection"
    ]
    series = []
    for kind, artists, count in drawn:
        labels = [str(artist.get_label() or "_") for artist in artists]
        label = next((label for label in labels if not label.startswith("_")), None)
        if count:
            series.append(f"{label} ({kind} of {count})" if label else f"{kind} of {count}")
    for grid in [*axes.images, *(c for c in axes.collections if type(c).__name__ == "QuadMesh")]:
        values = grid.get_array()
        shape = "x".join(map(str, values.shape[:2]))
        series.append(f"image {shape}, {values.min():.5g} to {values.max():.5g}")
    return series


def _axis(name: str, axis: Any, interval: Any) -> str:
    low, high = interval
    formatter = type(axis.get_major_formatter()).__name__
    if not low <= high:
        span = "no data"
    elif formatter == "TimeSeries_DateFormatter":  # pandas counts periods, not days
        period, frequency = sys.modules["pandas"].Period, axis.get_major_formatter().freq
        span = " to ".join(str(period(ordinal=round(end), freq=frequency)) for end in interval)
    elif "Date" in formatter:
        dates = sys.modules["matplotlib.dates"].num2date(interval)
        form = "%Y-%m-%d" if high - low >= 2 else "%Y-%m-%d %H:%M"
        span = " to ".join(date.strftime(form) for date in dates)
    elif formatter in ("StrCategoryFormatter", "FuncFormatter", "FixedFormatter"):
        span = _some([label.get_text() for label in axis.get_ticklabels()])
    else:
        noise = (high - low) * 1e-12 if axis.get_scale() == "linear" else 0
        span = " to ".join(f"{end if abs(end) > noise else 0:.5g}" for end in interval)
    scale = "" if axis.get_scale() == "linear" else f", {axis.get_scale()}"
    return " ".join(filter(None, [f"{name}:", axis.get_label_text(), f"[{span}{scale}]"]))


def _some(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 6 else [*names[:4], "…", names[-1]])
