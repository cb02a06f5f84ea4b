"""Plotly figures."""

import itertools
from collections.abc import Iterator
from typing import Any

from ..html_text import html_to_text
from ..phrases import abridged, counted, describe_axis, distinct, is_date, joined, titled
from .plotly_data import Json, category_order, drawn_along, values_of, with_merged_slices
from .scripts import json_values_after
from .stacks import UNKNOWN_ORDER, in_order, is_number, missing_note

# The attributes in which the types of trace keep their data.
_DATA_KEYS = (
    *("x", "y", "z", "r", "theta", "a", "b", "c"),
    *("lat", "lon", "locations", "labels", "values", "low", "high"),
)
_MAX_TITLE_CHARS = 200
# More would not fit in a summary, and each one may read every trace.
_MAX_AXES = 40


def find_figures(html: str) -> Iterator[Json]:
    """The figures in a page that `to_html` or `write_html` made."""
    for traces, end in json_values_after(r'Plotly\.newPlot\(\s*"[^"]*",\s*(?=\[)', html):
        for layout, _ in json_values_after(r"\A,\s*", html[end:]):
            yield {"data": traces, "layout": layout}


def is_animated(html: str) -> bool:
    """The page holds the frames apart from the figure, which has only the first."""
    return "Plotly.addFrames('" in html


def summarize(figure: Json) -> str:
    layout = figure.get("layout", {})
    traces = [with_merged_slices(trace) for trace in figure["data"]]
    frames = len(figure.get("frames") or ())
    return joined(
        [
            titled("Plotly chart", _title(layout)),
            f"the first of {counted(frames, 'frame')}" if frames > 1 else "",
            *_axes(traces, layout),
            f"series: {abridged(map(_series, traces))}" if traces else "no series",
        ]
    )


def _axes(traces: list[Json], layout: Json) -> Iterator[str]:
    """Subplots have axes of their own, whose ranges must not be merged."""
    for key in _DATA_KEYS:
        axes: dict[tuple[str, str], list[Json]] = {}
        for trace in traces:
            if key in trace and _is_visible(trace):
                name, settings = _axis_of(trace, key, layout)
                axes.setdefault((name, _title(settings)), []).append(trace)
        for members in itertools.islice(axes.values(), _MAX_AXES):
            yield _describe_axis(key, members, traces, layout)


def _describe_axis(key: str, members: list[Json], traces: list[Json], layout: Json) -> str:
    """`members` are the traces on this axis."""
    name, settings = _axis_of(members[0], key, layout)
    values, how_drawn = drawn_along(key, members, layout)
    data = [value for trace in members for value in values_of(trace[key])]
    notes = [how_drawn, missing_note(data)]
    if key in ("x", "y") and any(isinstance(value, str) and not is_date(value) for value in values):
        order = _shared_order(key, name, traces, layout)
        values = in_order(values, order or [])
        if order is None:
            notes.append(UNKNOWN_ORDER)
        elif key == "y" and settings.get("autorange") != "reversed" and "z" not in members[0]:
            notes.append("" if members[0].get("type") == "funnel" else "from the bottom")
    if settings.get("type") == "log":
        values = [value for value in values if is_number(value) and value > 0]
        hidden = sum(is_number(value) and value <= 0 for value in data)
        notes += ["log", f"without {hidden:,} at or below 0" if hidden else ""]
    return describe_axis(name, _title(settings), values, notes)


def _shared_order(key: str, name: str, traces: list[Json], layout: Json) -> list[Any] | None:
    """Axes that match, as those of facets do, have one order of categories between them."""

    def leader(axis: str) -> str:
        return str(_settings(axis, key, layout).get("matches", axis))

    sharing = [
        trace
        for trace in filter(_is_visible, traces)
        if key in trace and leader(trace.get(f"{key}axis", key)) == leader(name)
    ]
    settings = _settings(name, key, layout) | _settings(leader(name), key, layout)
    return category_order(key, sharing, settings)


def _axis_of(trace: Json, key: str, layout: Json) -> tuple[str, Json]:
    """The id of the axis on which an attribute is drawn, such as `y2`, and its settings."""
    scene = layout.get(trace.get("scene", "scene"), {})
    if "z" in trace and f"{key}axis" in scene:
        return key, scene[f"{key}axis"]
    axis = str(trace.get(f"{key}axis", key))
    return axis, _settings(axis, key, layout)


def _settings(axis: str, key: str, layout: Json) -> Json:
    settings: Json = layout.get(f"{key}axis{axis.removeprefix(key)}", {})
    return settings


def _is_visible(trace: Json) -> bool:
    return trace.get("visible", True) is True


def _series(trace: Json) -> str:
    kind = _kind(trace) if _is_visible(trace) else f"hidden {_kind(trace)}"
    if content := _content(trace):
        kind += f" of {content}"
    name = trace.get("name") or _title(trace)
    return f"{distinct(str(name))} ({kind})" if name else kind


def _kind(trace: Json) -> str:
    """To Plotly, lines and areas are scatter plots too."""
    kind = str(trace.get("type", "scatter"))
    if kind not in ("scatter", "scattergl"):
        return kind
    if trace.get("stackgroup") or trace.get("fill", "none") != "none":
        return "area"
    return "line" if "lines" in trace.get("mode", "lines") else kind


def _content(trace: Json) -> str:
    """How much a trace holds. It is empty if the trace keeps its data where we do not look."""
    if "link" in trace:  # a Sankey diagram
        links = counted(len(values_of(trace["link"].get("source"))), "link")
        nodes = abridged(map(str, values_of(trace.get("node", {}).get("label"))))
        return f"{links} between {nodes}" if nodes else links
    if "dimensions" in trace:
        names = abridged(str(dimension.get("label", "?")) for dimension in trace["dimensions"])
        return f"{counted(len(trace['dimensions']), 'dimension')}: {names}"
    if columns := trace.get("cells", {}).get("values"):  # a table
        names = abridged(map(str, values_of(trace.get("header", {}).get("values"))))
        rows = (
            counted(len(values_of(columns[0])), "row") if isinstance(columns, list) else "columns"
        )
        return f"{rows}: {names}".removesuffix(": ")
    if isinstance(trace.get("value"), int | float):  # an indicator
        return f"value {trace['value']:.5g}"
    count = max(len(values_of(trace.get(key))) for key in _DATA_KEYS)
    is_known = count or any(trace.get(key) == [] for key in _DATA_KEYS)
    return f"{count}" if is_known else ""


def _title(owner: Json) -> str:
    title = owner.get("title")
    text = title.get("text") if isinstance(title, dict) else title
    # Plotly allows <b> and <br>.
    return html_to_text(text[:_MAX_TITLE_CHARS]) if isinstance(text, str) else ""
