"""Plotly figures."""

import base64
from collections.abc import Iterator
from typing import Any

from ..html_text import html_to_text
from ..phrases import abridged, counted, describe_axis, joined, titled
from .scripts import json_values_after

Json = dict[str, Any]

# Plotly's names for the types of its binary arrays, and `struct`'s.
_DTYPES = {"i1": "b", "u1": "B", "i2": "h", "u2": "H", "i4": "i", "u4": "I", "f4": "f", "f8": "d"}
# The attributes in which the types of trace keep their data.
_DATA_KEYS = (
    *("x", "y", "z", "r", "theta", "a", "b", "c"),
    *("lat", "lon", "locations", "labels", "values", "low", "high"),
)
_MAX_TITLE_CHARS = 200
# These draw counts or sums, so the range of their data is not that of every axis.
_HISTOGRAMS = ("histogram", "histogram2d", "histogram2dcontour")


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
    traces = figure["data"]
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
    axes: dict[tuple[str, str], list[Any]] = {}
    for key in _DATA_KEYS:
        for trace in traces:
            if key in trace:
                values = axes.setdefault(_axis_of(trace, key, layout), [])
                if not _is_aggregated(trace, key):
                    values += _values(trace[key])
    for (axis, title), values in axes.items():
        yield describe_axis(axis, title, values)


def _axis_of(trace: Json, key: str, layout: Json) -> tuple[str, str]:
    """The id of the axis on which an attribute is drawn, such as `y2`, and its title."""
    scene = layout.get(trace.get("scene", "scene"), {})
    if "z" in trace and f"{key}axis" in scene:
        return key, _title(scene[f"{key}axis"])
    axis = str(trace.get(f"{key}axis", key))
    return axis, _title(layout.get(f"{key}axis{axis.removeprefix(key)}", {}))


def _is_aggregated(trace: Json, key: str) -> bool:
    if trace.get("type") not in _HISTOGRAMS:
        return False
    if trace["type"] != "histogram":
        return key == "z"
    return (
        "x" in trace and "y" in trace and key == ("x" if trace.get("orientation") == "h" else "y")
    )


def _series(trace: Json) -> str:
    kind = str(trace.get("type", "scatter"))
    if content := _content(trace):
        kind += f" of {content}"
    name = trace.get("name") or _title(trace)
    return f"{name} ({kind})" if name else kind


def _content(trace: Json) -> str:
    """How much a trace holds. It is empty if the trace keeps its data where we do not look."""
    if "link" in trace:  # a Sankey diagram
        links = counted(len(_values(trace["link"].get("source"))), "link")
        nodes = abridged(map(str, _values(trace.get("node", {}).get("label"))))
        return f"{links} between {nodes}" if nodes else links
    if "dimensions" in trace:
        names = abridged(str(dimension.get("label", "?")) for dimension in trace["dimensions"])
        return f"{counted(len(trace['dimensions']), 'dimension')}: {names}"
    if columns := trace.get("cells", {}).get("values"):  # a table
        names = abridged(map(str, _values(trace.get("header", {}).get("values"))))
        rows = counted(len(_values(columns[0])), "row") if isinstance(columns, list) else "columns"
        return f"{rows}: {names}".removesuffix(": ")
    if isinstance(trace.get("value"), int | float):  # an indicator
        return f"value {trace['value']:.5g}"
    count = max(len(_values(trace.get(key))) for key in _DATA_KEYS)
    is_known = count or any(trace.get(key) == [] for key in _DATA_KEYS)
    return f"{count}" if is_known else ""


def _values(array: Any) -> list[Any]:
    """A flat list of the values in a binary array, a list, or a list of rows."""
    if isinstance(array, dict) and array.get("dtype") in _DTYPES:
        kind: Any = _DTYPES[array["dtype"]]
        return list(memoryview(base64.b64decode(array["bdata"])).cast(kind))
    rows = array if isinstance(array, list) else []
    return [value for row in rows for value in (row if isinstance(row, list) else [row])]


def _title(owner: Json) -> str:
    title = owner.get("title")
    text = title.get("text") if isinstance(title, dict) else title
    # Plotly allows <b> and <br>.
    return html_to_text(text[:_MAX_TITLE_CHARS]) if isinstance(text, str) else ""
