"""One-line summaries of Plotly and Vega-Lite (Altair) charts, from their JSON."""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MIDNIGHT = re.compile(r"[T ]00:00:00(\.0+)?(?![.\d])")
_MAX_NAMES = 6
# Plotly's names for the types of its binary arrays, and `struct`'s.
_PLOTLY_DTYPES = {
    "i1": "b",
    "u1": "B",
    "i2": "h",
    "u2": "H",
    "i4": "i",
    "u4": "I",
    "f4": "f",
    "f8": "d",
}


def summarize_plotly(figure: dict[str, Any]) -> str:
    layout = figure.get("layout", {})
    traces = figure["data"]

    def all_values(key: str) -> list[Any]:
        return [value for trace in traces for value in _plotly_array(trace.get(key))]

    parts = [f"Plotly chart {_quoted(layout.get('title'))}".strip()]
    for axis in ("x", "y"):
        if values := all_values(axis):
            title = _title(layout.get(f"{axis}axis", {}).get("title"))
            parts.append(_describe_axis(axis, title, values))
    for key in ("z", "labels", "values"):  # of heat maps and pies
        if values := all_values(key):
            parts.append(_describe_axis(key, "", values))
    series = []
    for trace in traces:
        count = max(len(_plotly_array(trace.get(key))) for key in ("x", "y", "z", "values"))
        kind = f"{trace.get('type', 'scatter')} of {count}"
        series.append(f"{trace['name']} ({kind})" if trace.get("name") else kind)
    return "; ".join([*parts, f"series: {_abridged(series)}"])


def _plotly_array(array: Any) -> list[Any]:
    """A flat list of the values in a binary array, a list, or a list of rows."""
    if isinstance(array, dict):
        kind: Any = _PLOTLY_DTYPES[array["dtype"]]
        return list(memoryview(base64.b64decode(array["bdata"])).cast(kind))
    rows = array if isinstance(array, list) else []
    return [value for row in rows for value in (row if isinstance(row, list) else [row])]


def find_plotly(html: str) -> dict[str, Any] | None:
    """The figure in a page that `write_html` made."""
    traces, end = _json_after(r'Plotly\.newPlot\(\s*"[^"]*",\s*(?=\[)', html)
    layout, _ = _json_after(r"\A,\s*", html[end:])
    return {"data": traces, "layout": layout} if traces and layout else None


def find_vega_lite(html: str) -> dict[str, Any] | None:
    """The chart in a page that Altair displayed or saved."""
    if "vegaEmbed" not in html:
        return None
    spec: dict[str, Any] | None = _json_after(r"(\}\)\(|var spec = )(?=\{)", html)[0]
    return spec


def _json_after(pattern: str, text: str) -> tuple[Any, int]:
    """The JSON value that follows the first match, and where it ends. Else None and 0."""
    found = re.search(pattern, text)
    if not found:
        return None, 0
    try:
        return json.JSONDecoder().raw_decode(text, found.end())
    except ValueError:
        return None, 0


def summarize_vega_lite(spec: dict[str, Any]) -> str:
    parts = [f"Vega-Lite chart {_quoted(spec.get('title'))}".strip()]
    for view in _views(spec, {}):
        data = view["data"]
        rows = data.get("values") or spec.get("datasets", {}).get(data.get("name"), [])
        mark = view["mark"]["type"] if isinstance(view["mark"], dict) else view["mark"]
        parts.append(f"{mark} of {len(rows)} rows")
        for channel, label in (("x", "x"), ("y", "y"), ("theta", "angle"), ("color", "series")):
            encoding = view["encoding"].get(channel, {})
            field = encoding.get("field", "")
            aggregate = encoding.get("aggregate")
            default_name = f"{aggregate}({field})" if aggregate else field
            if name := _title(encoding.get("title")) or default_name:
                # The range of an aggregate is not in the data.
                values = [] if aggregate else [row.get(field) for row in rows]
                parts.append(_describe_axis(label, name, values))
    return "; ".join(parts)


def _views(spec: dict[str, Any], parent: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Each mark, with the data and the encodings that it inherits."""
    view = spec | {
        "data": spec.get("data", parent.get("data", {})),
        "encoding": parent.get("encoding", {}) | spec.get("encoding", {}),
    }
    if "mark" in view:
        yield view
    for key in ("layer", "concat", "hconcat", "vconcat"):
        for child in view.get(key, []):
            yield from _views(child, view)
    if "spec" in view:
        yield from _views(view["spec"], view)


def _title(title: Any) -> str:
    text = title.get("text") if isinstance(title, dict) else title
    return str(text or "")


def _quoted(title: Any) -> str:
    return f'"{_title(title)}"' if _title(title) else ""


def _describe_axis(axis: str, name: str, values: list[Any]) -> str:
    numbers = [v for v in values if isinstance(v, int | float) and math.isfinite(v)]
    labels = dict.fromkeys(value for value in values if isinstance(value, str))
    if numbers:
        span = f"{min(numbers):.5g} to {max(numbers):.5g}"
    elif labels and all(map(_DATE.match, labels)):
        span = _MIDNIGHT.sub("", f"{min(labels)} to {max(labels)}")
    else:
        span = _abridged(labels)
    parts = [f"{axis}:"]
    if name:
        parts.append(name)
    if span:
        parts.append(f"[{span}]")
    return " ".join(parts)


def _abridged(names: Iterable[str]) -> str:
    listed = list(names)
    if len(listed) > _MAX_NAMES:
        listed = [*listed[: _MAX_NAMES - 2], "…", listed[-1]]
    return ", ".join(listed)
