"""Vega-Lite charts, which is what Altair makes."""

import itertools
from collections.abc import Iterator
from typing import Any

from ..bounds import one_line
from ..phrases import abridged, counted, describe_axis, joined, titled
from .scripts import json_values_after

Json = dict[str, Any]

# Each channel that a summary gives, and its name there.
_CHANNELS = {
    "x": "x",
    "y": "y",
    "theta": "angle",
    "longitude": "longitude",
    "latitude": "latitude",
    "color": "series",
    "facet": "panels",
    "row": "panel rows",
    "column": "panel columns",
}
_TRANSFORMS = (
    *("aggregate", "bin", "calculate", "density", "filter", "flatten", "fold", "impute"),
    *("joinaggregate", "loess", "lookup", "pivot", "quantile", "regression", "sample"),
    *("stack", "timeUnit", "window"),
)
# More would not fit in a summary, and each one reads all of its rows.
_MAX_VIEWS = 10
_MAX_TRANSFORMS = 20
_MAX_URL_CHARS = 100


def find_charts(html: str) -> Iterator[Json]:
    """The charts in a page that Altair displayed or saved."""
    if "vegaEmbed" in html:
        for spec, _ in json_values_after(r'(\}\)\(|(var|const) spec = )(?=\{\s*")', html):
            if "vega" in str(spec.get("$schema")):
                yield spec


def summarize(spec: Json) -> str:
    if "vega-lite" not in str(spec.get("$schema")):
        marks = abridged(str(mark.get("type")) for mark in spec.get("marks", []))
        return joined([titled("Vega chart", _title(spec)), marks and f"marks: {marks}"])
    parts = [titled("Vega-Lite chart", _title(spec))]
    for view in itertools.islice(_views(spec, {}), _MAX_VIEWS):
        parts += _describe_view(view, spec)
    return joined(parts)


def _views(spec: Json, parent: Json) -> Iterator[Json]:
    """Each mark, with the data, transforms and encodings that it inherits."""
    inherited = [] if "data" in spec else parent.get("transform", [])
    encoding = parent.get("encoding", {}) | spec.get("encoding", {})
    view: Json = spec | {
        "data": spec.get("data", parent.get("data")) or {},
        "transform": [*inherited, *spec.get("transform", [])][:_MAX_TRANSFORMS],
        "encoding": {channel: encoding[channel] for channel in _CHANNELS if channel in encoding},
    }
    if "mark" in view:
        yield view
    for key in ("layer", "concat", "hconcat", "vconcat"):
        for child in view.get(key, []):
            yield from _views(child, view)
    if "spec" in view:
        yield from _views(view["spec"], view)


def _describe_view(view: Json, chart: Json) -> Iterator[str]:
    data = view["data"]
    rows = data.get("values", chart.get("datasets", {}).get(data.get("name")))
    mark = view["mark"]["type"] if isinstance(view["mark"], dict) else view["mark"]
    if _title(view) != _title(chart):
        mark = titled(mark, _title(view))
    if isinstance(rows, list):
        mark += f" of {counted(len(rows), 'row')}"
    elif "url" in data and not data["url"].startswith("data:"):
        mark += f" of the data at {one_line(data['url'], _MAX_URL_CHARS)}"
    steps = [key for step in view["transform"] for key in _TRANSFORMS if key in step]
    yield f"{mark} before {abridged(dict.fromkeys(steps))}" if steps else mark

    # Only the browser applies transforms, so we do not know the values that it draws.
    known_rows = rows if isinstance(rows, list) and not view["transform"] else []
    for channel, label in _CHANNELS.items():
        yield _describe_channel(label, view["encoding"].get(channel) or {}, known_rows)


def _describe_channel(label: str, encoding: Json, rows: list[Any]) -> str:
    field = encoding.get("field", "")
    if not isinstance(field, str):  # each panel of a repeated chart has another
        return ""
    column = field.replace("\\", "")
    function = encoding.get("aggregate") or encoding.get("timeUnit")
    if function:  # its range is not in the data
        default_name = f"{function}({column})" if isinstance(function, str) else column
        return describe_axis(label, _title(encoding) or default_name, [])
    values = [row.get(column) for row in rows if isinstance(row, dict)]
    return describe_axis(label, _title(encoding) or column, values)


def _title(owner: Json) -> str:
    title = owner.get("title")
    text = title.get("text") if isinstance(title, dict) else title
    return " ".join(map(str, text)) if isinstance(text, list) else str(text or "")
