"""One-line summaries of Plotly and Vega-Lite (Altair) charts, from their JSON."""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PLOTLY_ARRAYS = {
    "i1": "b",
    "u1": "B",
    "i2": "h",
    "u2": "H",
    "i4": "i",
    "u4": "I",
    "f4": "f",
    "f8": "d",
}


def plotly(figure: dict[str, Any]) -> str:
    layout, traces = figure.get("layout", {}), figure["data"]
    parts = [f"Plotly chart {_quoted(layout.get('title'))}".strip()]
    for axis in ("x", "y"):
        values = [value for trace in traces for value in _plotly_array(trace.get(axis))]
        if values:
            parts.append(_axis(axis, _title(layout.get(f"{axis}axis", {}).get("title")), values))
    for key in ("z", "labels", "values"):  # of heat maps and pies
        if values := [value for trace in traces for value in _plotly_array(trace.get(key))]:
            parts.append(_axis(key, "", values))
    series = []
    for trace in traces:
        count = max(len(_plotly_array(trace.get(key))) for key in ("x", "y", "z", "values"))
        kind = f"{trace.get('type', 'scatter')} of {count}"
        series.append(f"{trace['name']} ({kind})" if trace.get("name") else kind)
    return "; ".join([*parts, f"series: {_some(series)}"])


def _plotly_array(array: Any) -> list[Any]:
    if isinstance(array, dict):
        kind: Any = _PLOTLY_ARRAYS[array["dtype"]]
        return list(memoryview(base64.b64decode(array["bdata"])).cast(kind))
    rows = array if isinstance(array, list) else []
    return [value for row in rows for value in (row if isinstance(row, list) else [row])]


def plotly_in(html: str) -> dict[str, Any] | None:
    """The figure in a page that `write_html` made."""
    traces, end = _json_after(r'Plotly\.newPlot\(\s*"[^"]*",\s*(?=\[)', html)
    layout, _ = _json_after(r"\A,\s*", html[end:])
    return {"data": traces, "layout": layout} if traces and layout else None


def vega_lite_in(html: str) -> dict[str, Any] | None:
    """The chart in a page that Altair displayed or saved."""
    if "vegaEmbed" not in html:
        return None
    spec: dict[str, Any] | None = _json_after(r"(\}\)\(|var spec = )(?=\{)", html)[0]
    return spec


def _json_after(pattern: str, text: str) -> tuple[Any, int]:
    found = re.search(pattern, text)
    try:
        return json.JSONDecoder().raw_decode(text, found.end()) if found else (None, 0)
    except ValueError:
        return None, 0


def vega_lite(spec: dict[str, Any]) -> str:
    parts = [f"Vega-Lite chart {_quoted(spec.get('title'))}".strip()]
    for view in _views(spec, {}):
        mark, data = view["mark"], view["data"]
        rows = data.get("values") or spec.get("datasets", {}).get(data.get("name"), [])
        parts.append(f"{mark['type'] if isinstance(mark, dict) else mark} of {len(rows)} rows")
        for channel, label in (("x", "x"), ("y", "y"), ("theta", "angle"), ("color", "series")):
            encoding = view["encoding"].get(channel, {})
            field, aggregate = encoding.get("field", ""), encoding.get("aggregate")
            name = _title(encoding.get("title")) or (
                f"{aggregate}({field})" if aggregate else field
            )
            if name:  # the range of an aggregate is not in the data
                values = [] if aggregate else [row.get(field) for row in rows]
                parts.append(_axis(label, name, values))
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
    return str((title.get("text") if isinstance(title, dict) else title) or "")


def _quoted(title: Any) -> str:
    return f'"{_title(title)}"' if _title(title) else ""


def _axis(axis: str, name: str, values: list[Any]) -> str:
    numbers = [v for v in values if isinstance(v, int | float) and math.isfinite(v)]
    labels = dict.fromkeys(value for value in values if isinstance(value, str))
    if numbers:
        span = f"{min(numbers):.5g} to {max(numbers):.5g}"
    elif labels and all(map(_DATE.match, labels)):
        span = re.sub(r"[T ]00:00:00(\.0+)?(?![.\d])", "", f"{min(labels)} to {max(labels)}")
    else:
        span = _some(labels)
    return " ".join(filter(None, [f"{axis}:", name, span and f"[{span}]"]))


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed if len(listed) <= 6 else [*listed[:4], "…", listed[-1]])
