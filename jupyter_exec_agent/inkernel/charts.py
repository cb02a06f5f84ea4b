"""One-line summaries of matplotlib figures, which the server sees only as pixels.

A summary leaves out what it cannot read. It says "no data" only of a plot with nothing in it.
"""

from __future__ import annotations

import contextlib
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

from . import patches
from .chart_axes import abridged, describe_axis, distinct, legend_entries
from .chart_series import Series, find_series, of_type, ranges

# The server puts the image's type and size in front, and cuts the whole at 600.
_MAX_CHARS = 500
_MAX_PLOTS = 4
_MAX_TEXT_CHARS = 120


def summarize(figure: Any) -> str:
    parts: list[str] = []
    # No figure may fail or warn because of its summary.
    with contextlib.suppress(Exception), _no_warnings():
        for part in _describe_figure(figure):
            parts.append(part)
    summary = " | ".join(parts)
    if len(summary) > _MAX_CHARS:  # cut between facts, since half a number is a wrong number
        end = max(summary.rfind(separator, 0, _MAX_CHARS) for separator in ("; ", " | "))
        summary = summary[: max(end, 0)] + " …"
    return summary.encode(errors="replace").decode()


def is_empty(figure: Any) -> bool:
    return len(figure.get_children()) == 1  # its background


@contextlib.contextmanager
def _no_warnings() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(sys.modules["numpy"].errstate(all="ignore"))
        # The filters are global, and two threads at once could leave ours in place for good.
        if threading.current_thread() is threading.main_thread():
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")
        yield


def _describe_figure(figure: Any) -> Iterator[str]:
    if title := patches.figure_title(figure):
        yield _quoted(title)
    if is_empty(figure):
        yield "empty figure"
    plots = _plots(figure)
    if len(plots) > 1:
        yield f"{len(plots)} plots"
    for plot in plots[:_MAX_PLOTS]:
        facts: list[str] = []
        with contextlib.suppress(Exception):
            for fact in _describe_plot(plot):
                facts.append(fact)
        yield "; ".join(facts) or "not read"
    for names in filter(None, map(_names_in, figure.legends)):
        yield f"legend: {abridged(names)}"


def _plots(figure: Any) -> list[list[Any]]:
    """The axes of each plot. Twin axes lie on top of each other, and make one plot."""
    by_place: dict[Any, list[Any]] = {}
    for axes in figure.axes:
        is_blank = not _shows_axes(axes) and not (axes.has_data() or axes.texts or axes.tables)
        if axes.get_visible() and not is_blank and not patches.is_colorbar(axes):
            place = (axes.figure, axes.get_position(original=True).bounds)
            by_place.setdefault(place, []).append(axes)
    return list(by_place.values())


def _describe_plot(plot: list[Any]) -> Iterator[str]:
    for axes in plot:
        titles = (axes.get_title(side) for side in ("center", "left", "right"))
        yield from map(_quoted, filter(None, titles))
    first = plot[0]
    if wedges := of_type("Wedge", first.patches):
        yield f"pie of {abridged(_shares(wedges, first))}"
        return
    if first.name == "polar":
        yield "polar"

    series_by_axes = {axes: find_series(axes) for axes in plot}
    yield from _describe_axes(series_by_axes)
    series = _counted([one for found in series_by_axes.values() for one in found])
    texts = [text.get_text() for axes in plot for text in axes.texts if text.get_text()]
    if series:
        yield f"series: {abridged(series)}"
    elif texts:
        yield f"text: {abridged([_quoted(text) for text in texts])}"
    elif not any(axes.child_axes for axes in plot):
        yield "no data"

    for axes in plot:
        for artist in [*axes.images, *axes.collections]:
            if label := _colorbar_label(artist):
                yield f"colour: {label}"
        # Some libraries draw all groups as one series, and name them only in the legend.
        names = _names_in(axes.get_legend()) if axes.get_legend() else []
        if any(f"{name} (" not in ", ".join(series) for name in names):
            yield f"legend: {abridged(names)}"


def _describe_axes(series_by_axes: dict[Any, list[Series]]) -> Iterator[str]:
    """An axis that twins share comes once. One that they do not share is `y` and then `y2`."""
    first = next(iter(series_by_axes))
    names = {"polar": ("angle", "r"), "3d": ("x", "y", "z")}.get(first.name, ("x", "y"))
    for dimension, name in enumerate(names):
        groups: list[list[Any]] = []
        for axes in series_by_axes:
            shared = axes.get_shared_y_axes() if dimension else axes.get_shared_x_axes()
            if groups and shared.joined(axes, first):
                groups[0].append(axes)
            else:
                groups.append([axes])
        for number, group in enumerate(groups, start=1):
            if not _shows_axes(group[0]):
                continue
            found = [span for axes in group for span in ranges(series_by_axes[axes], dimension)]
            span = (min(low for low, _ in found), max(high for _, high in found)) if found else None
            axis = getattr(group[0], "xyz"[dimension] + "axis")
            if description := describe_axis(axis, span):
                yield f"{name}{number if number > 1 else ''}: {description}"


def _shows_axes(axes: Any) -> bool:
    """False after `axis("off")`. A 3D plot has that always, and draws its axes in another way."""
    return bool(axes.axison or axes.name == "3d")


def _counted(series: list[Series]) -> list[str]:
    """Series that read the same, such as the error bars of a seaborn plot, come once."""
    texts = Counter(
        f"{distinct(one.label)} ({one.text})" if one.label else one.text for one in series
    )
    return [text if count == 1 else f"{text} ({count} times)" for text, count in texts.items()]


def _shares(wedges: list[Any], axes: Any) -> list[str]:
    """A wedge without a label has the name that the legend gives to its colour."""
    to_hex = sys.modules["matplotlib.colors"].to_hex
    colours = [to_hex(wedge.get_facecolor()) for wedge in wedges]
    entries = list(legend_entries(axes))
    is_in_order = [colour for colour, _ in entries] == colours  # colours repeat in a large pie
    shares = []
    for index, wedge in enumerate(wedges):
        names = [name for colour, name in entries if colour == colours[index]]
        name = ""
        if wedge.get_label() and not wedge.get_label().startswith("_"):
            name = distinct(wedge.get_label())
        elif is_in_order:
            name = entries[index][1]
        elif len(names) == colours.count(colours[index]) == 1:
            name = names[0]
        shares.append(f"{name} {(wedge.theta2 - wedge.theta1) / 360:.0%}".strip())
    return shares


def _colorbar_label(artist: Any) -> str:
    bar = artist.colorbar
    return str(bar.ax.get_ylabel() or bar.ax.get_xlabel()) if bar else ""


def _names_in(legend: Any) -> list[str]:
    return [distinct(text.get_text()) for text in legend.get_texts()]


def _quoted(text: str) -> str:
    return f'"{text[:_MAX_TEXT_CHARS]}…"' if len(text) > _MAX_TEXT_CHARS else f'"{text}"'
