"""One-line summaries of matplotlib figures, which the server sees only as pixels."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from . import patches

_MAX_CHARS = 600
_MAX_PLOTS = 4
_MAX_NAMES = 6
# An end of an axis this close to zero, relative to the axis's span, is a rounding error.
_ROUNDING_ERROR = 1e-12


def summarize(figure: Any) -> str:
    parts = []
    with contextlib.suppress(Exception):  # no figure may fail because of its summary
        title = patches.figure_title(figure)
        plots = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
        if title:
            parts.append(f'"{title}"')
        if len(plots) > 1:
            parts.append(f"{len(plots)} plots")
        for axes in plots[:_MAX_PLOTS]:
            parts.append(_describe_plot(axes))
    return " | ".join(parts)[:_MAX_CHARS].encode(errors="replace").decode()


def _describe_plot(axes: Any) -> str:
    titles = filter(None, (axes.get_title(side) for side in ("center", "left", "right")))
    parts = [f'"{title}"' for title in titles]
    wedges = _of_type("Wedge", axes.patches)
    if wedges:
        shares = [
            f"{wedge.get_label()} {(wedge.theta2 - wedge.theta1) / 360:.0%}".strip()
            for wedge in wedges
        ]
        return "; ".join([*parts, f"pie of {_abridged(shares)}"])
    parts.append(_describe_axis("x", axes.xaxis, axes.dataLim.intervalx))
    parts.append(_describe_axis("y", axes.yaxis, axes.dataLim.intervaly))
    series = [*_describe_series(axes), *_describe_images(axes)]
    if series:
        parts.append(f"series: {_abridged(series)}")
    # Some libraries draw all groups as one series, and name them only in the legend.
    legend = [text.get_text() for text in axes.legend_.get_texts()] if axes.legend_ else []
    if any(f"{name} (" not in parts[-1] for name in legend):
        parts.append(f"legend: {_abridged(legend)}")
    return "; ".join(parts)


def _describe_series(axes: Any) -> list[str]:
    # Each is a kind, the artists that may carry its label, and its number of points.
    drawn = []
    in_containers: set[int] = set()
    for container in axes.containers:
        in_containers.update(map(id, container.get_children()))
        kind = type(container).__name__.removesuffix("Container").lower()
        if kind == "bar":  # a histogram's label is on its first bar
            drawn.append(("bars", [container, *container[:1]], len(container)))
        elif kind in ("errorbar", "stem") and container[0] is not None:
            drawn.append((kind, [container], len(container[0].get_xdata())))
    for line in axes.lines:
        # A reference line, such as axvline's, spans the plot and is not data.
        if id(line) not in in_containers and line.get_transform() is axes.transData:
            drawn.append(("line", [line], len(line.get_xdata())))
    for points in _of_type("PathCollection", axes.collections):
        drawn.append(("scatter", [points], len(points.get_offsets())))

    series = []
    for kind, artists, count in drawn:
        label = _first_label(artists)
        if count:
            series.append(f"{label} ({kind} of {count})" if label else f"{kind} of {count}")
    return series


def _first_label(artists: list[Any]) -> str | None:
    """matplotlib's own labels start with an underscore."""
    labels = (str(artist.get_label() or "_") for artist in artists)
    return next((label for label in labels if not label.startswith("_")), None)


def _describe_images(axes: Any) -> list[str]:
    images = []
    for grid in [*axes.images, *_of_type("QuadMesh", axes.collections)]:
        values = grid.get_array()
        shape = "x".join(map(str, values.shape[:2]))
        images.append(f"image {shape}, {values.min():.5g} to {values.max():.5g}")
    return images


def _describe_axis(name: str, axis: Any, interval: Any) -> str:
    span = _span(axis, interval)
    if axis.get_scale() != "linear":
        span += f", {axis.get_scale()}"
    return " ".join(filter(None, [f"{name}:", axis.get_label_text(), f"[{span}]"]))


def _span(axis: Any, interval: Any) -> str:
    """The range of the data on an axis: numbers, dates or categories."""
    low, high = interval
    formatter = type(axis.get_major_formatter()).__name__
    if not low <= high:  # also true of NaN
        return "no data"
    if formatter == "TimeSeries_DateFormatter":  # pandas counts periods, not days
        period = sys.modules["pandas"].Period
        frequency = axis.get_major_formatter().freq
        return " to ".join(str(period(ordinal=round(end), freq=frequency)) for end in interval)
    if "Date" in formatter:
        dates = sys.modules["matplotlib.dates"].num2date(interval)
        days = high - low
        date_format = "%Y-%m-%d" if days >= 2 else "%Y-%m-%d %H:%M"
        return " to ".join(date.strftime(date_format) for date in dates)
    if formatter in ("StrCategoryFormatter", "FuncFormatter", "FixedFormatter"):
        return _abridged([label.get_text() for label in axis.get_ticklabels()])
    noise = (high - low) * _ROUNDING_ERROR if axis.get_scale() == "linear" else 0
    return " to ".join(f"{end if abs(end) > noise else 0:.5g}" for end in interval)


def _of_type(name: str, artists: Any) -> list[Any]:
    return [artist for artist in artists if type(artist).__name__ == name]


def _abridged(names: list[str]) -> str:
    if len(names) > _MAX_NAMES:
        names = [*names[: _MAX_NAMES - 2], "…", names[-1]]
    return ", ".join(names)
