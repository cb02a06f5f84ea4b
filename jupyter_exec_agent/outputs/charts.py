"""One-line summaries of Plotly and Vega-Lite (Altair) charts, from their JSON."""

import base64
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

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
    return array if isinstance(array, list) else []


def vega_lite_in(html: str) -> dict[str, Any] | None:
    """Altair's default renderer sends a page that holds the chart's JSON."""
    start = html.find("})({") if "vegaEmbed" in html else -1
    try:
        spec: dict[str, Any] = json.JSONDecoder().raw_decode(html, start + 3)[0]
    except ValueError:
        return None
    return spec if start >= 0 else None


def vega_lite(spec: dict[str, Any]) -> str:
    parts = [f"Vega-Lite chart {_quoted(spec.get('title'))}".strip()]
    for view, data in _views(spec, {}):
        mark = view["mark"]
        rows = data.get("values") or spec.get("datasets", {}).get(data.get("name"), [])
        parts.append(f"{mark['type'] if isinstance(mark, dict) else mark} of {len(rows)} rows")
        for channel, label in (("x", "x"), ("y", "y"), ("color", "series")):
            encoding = view.get("encoding", {}).get(channel, {})
            field, aggregate = encoding.get("field", ""), encoding.get("aggregate")
            name = _title(encoding.get("title")) or (
                f"{aggregate}({field})" if aggregate else field
            )
            if name:  # the range of an aggregate is not in the data
                values = [] if aggregate else [row.get(field) for row in rows]
                parts.append(_axis(label, name, values))
    return "; ".join(parts)


def _views(spec: dict[str, Any], data: dict[str, Any]) -> Iterator[tuple[dict[str, Any], Any]]:
    data = spec.get("data", data)
    if "mark" in spec:
        yield spec, data
    for key in ("layer", "concat", "hconcat", "vconcat"):
        for view in spec.get(key, []):
            yield from _views(view, data)
    if "spec" in spec:
        yield from _views(spec["spec"], data)


def _title(title: Any) -> str:
    return str((title.get("text") if isinstance(title, dict) else title) or "")


def _quoted(title: Any) -> str:
    return f'"{_title(title)}"' if _title(title) else ""


def _axis(axis: str, name: str, values: list[Any]) -> str:
    numbers = [v for v in values if isinstance(v, int | float) and math.isfinite(v)]
    labels = dict.fromkeys(value for value in values if isinstance(value, str))
    span = f"{min(numbers):.5g} to {max(numbers):.5g}" if numbers else _some(labels)
    return " ".join(filter(None, [f"{axis}:", name, span and f"[{span}]"]))


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed if len(listed) <= 6 else [*listed[:4], "…", listed[-1]])
