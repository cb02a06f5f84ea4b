"""Vega-Lite charts, which is what Altair makes."""

import itertools
from collections.abc import Iterator

from ..bounds import one_line
from ..phrases import abridged, counted, describe_axis, joined, titled
from .scripts import json_values_after
from .vega_lite_data import Json, View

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
# These change where the others are drawn.
_HELPER_CHANNELS = ("x2", "y2", "xOffset", "yOffset")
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
    if facet := spec.get("facet"):
        encoding |= {"facet": facet} if "field" in facet else facet
    channels = [channel for channel in (*_CHANNELS, *_HELPER_CHANNELS) if channel in encoding]
    view: Json = spec | {
        "data": spec.get("data", parent.get("data")) or {},
        "transform": [*inherited, *spec.get("transform", [])][:_MAX_TRANSFORMS],
        "encoding": {channel: encoding[channel] for channel in channels},
        "is_layered": "layer" in spec or parent.get("is_layered", False),
        "mixed_sorts": {*parent.get("mixed_sorts", ()), *_mixed_sorts(spec.get("layer", []))},
    }
    if "mark" in view:
        yield view
    for key in ("layer", "concat", "hconcat", "vconcat"):
        for child in view.get(key, []):
            yield from _views(child, view)
    if "spec" in view:
        yield from _views(view["spec"], view)


def _mixed_sorts(layers: list[Json]) -> Iterator[str]:
    """The channels that layers share but sort differently. No one layer then gives the order."""
    for channel in ("x", "y", "color"):
        encodings = (layer.get("encoding", {}).get(channel) or {} for layer in layers)
        if len({repr(one.get("sort", "")) for one in encodings if "field" in one}) > 1:
            yield channel


def _describe_view(view: Json, chart: Json) -> Iterator[str]:
    data = view["data"]
    rows = data.get("values", chart.get("datasets", {}).get(data.get("name")))
    settings = view["mark"] if isinstance(view["mark"], dict) else {"type": view["mark"]}
    mark = settings["type"]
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
    drawn = View(settings, view, known_rows)
    for channel, label in _CHANNELS.items():
        encoding = view["encoding"].get(channel) or {}
        # Each panel of a repeated chart has another field.
        if encoding and isinstance(encoding.get("field", ""), str):
            yield describe_axis(label, _name(encoding), *drawn.drawn_along(channel))


def _name(encoding: Json) -> str:
    column: str = encoding.get("field", "").replace("\\", "")
    function = encoding.get("aggregate") or encoding.get("timeUnit")
    return _title(encoding) or (f"{function}({column})" if isinstance(function, str) else column)


def _title(owner: Json) -> str:
    title = owner.get("title")
    text = title.get("text") if isinstance(title, dict) else title
    return " ".join(map(str, text)) if isinstance(text, list) else str(text or "")
