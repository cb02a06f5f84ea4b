"""What plotly.js draws from the data of traces, where that is not the data itself."""

import base64
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from .stacks import Stacks, is_number, ordered_by_value

Json = dict[str, Any]

# Plotly's names for the types of its binary arrays, and `struct`'s.
_DTYPES = {"i1": "b", "u1": "B", "i2": "h", "u2": "H", "i4": "i", "u4": "I", "f4": "f", "f8": "d"}
# These draw counts or sums, so the range of their data is not that of every axis.
_HISTOGRAMS = ("histogram", "histogram2d", "histogram2dcontour")
_BARS = ("bar", "barpolar", "funnel")


class Drawn(NamedTuple):
    """The coordinates along one axis, and how they came from the data."""

    values: list[Any]
    note: str = ""


def values_of(array: Any) -> list[Any]:
    """A flat list of the values in a binary array, a list, or a list of rows."""
    if isinstance(array, dict) and array.get("dtype") in _DTYPES:
        kind: Any = _DTYPES[array["dtype"]]
        return list(memoryview(base64.b64decode(array["bdata"])).cast(kind))
    rows = array if isinstance(array, list) else []
    return [value for row in rows for value in (row if isinstance(row, list) else [row])]


def with_merged_slices(trace: Json) -> Json:
    """A pie has one slice for all the rows with a label, and the largest comes first."""
    if trace.get("type") not in ("pie", "funnelarea") or "labels" not in trace:
        return trace
    sizes = values_of(trace["values"]) if "values" in trace else itertools.repeat(1)
    totals: dict[str, float] = {}
    for label, size in zip(values_of(trace["labels"]), sizes, strict=False):
        if is_number(size):
            totals[str(label)] = totals.get(str(label), 0) + size
    labels = [label for label in totals if totals[label] >= 0]
    if trace.get("sort", trace["type"] == "pie"):
        labels.sort(key=lambda label: -totals[label])
    return trace | {"labels": labels, "values": [totals[label] for label in labels]}


def drawn_along(key: str, traces: list[Json], layout: Json) -> Drawn:
    """`traces` share the axis of their attribute `key`. No values means that they are not known."""
    values: list[Any] = []
    notes = []
    stacks = Stacks()
    for trace in traces:
        kind = trace.get("type")
        is_size = key == _size_key(trace)
        is_bar = is_size and kind in _BARS
        if _is_aggregated(trace, key):
            return Drawn([])
        if is_size and (trace.get("groupnorm") or (kind == "bar" and layout.get("barnorm"))):
            return Drawn([], "normalized")
        if is_size and kind == "waterfall":
            values += _running_totals(trace)
            notes.append("running totals")
        elif is_bar and "base" in trace:
            ends = list(_floating_bars(trace))
            if not all(map(is_number, ends)):  # the dates of a timeline
                return Drawn([])
            values += ends
        elif is_bar and _bar_mode(trace, layout) != "overlay":
            _stack_bars(trace, _bar_mode(trace, layout), stacks)
        elif is_size and trace.get("stackgroup"):
            if trace.get("stackgaps") == "interpolate":
                return Drawn([], "stacked")
            _stack_area(trace, stacks)
        else:
            values += values_of(trace[key])
    if stacks.is_stacked:
        values.append(0)
        notes.append("stacked")
    return Drawn(values + stacks.ends, ", ".join(dict.fromkeys(notes)))


def category_order(key: str, traces: list[Json], axis: Json) -> list[Any] | None:
    """None if it cannot be worked out."""
    names = (value for trace in traces for value in values_of(trace[key]))
    found = list(dict.fromkeys(name for name in names if isinstance(name, str)))
    rule = axis.get("categoryorder", "array")
    if rule in ("array", "trace"):
        listed = values_of(axis.get("categoryarray")) if rule == "array" else []
        return list(dict.fromkeys([*listed, *found]))
    aggregate, _, direction = rule.rpartition(" ")
    descending = direction == "descending"
    if aggregate == "category":
        return sorted(found, reverse=descending)
    pairs: list[tuple[Any, Any]] = []
    for trace in traces:
        sizes: Any = values_of(trace.get("y" if key == "x" else "x"))
        if trace.get("type") == "histogram" and aggregate in ("total", "sum"):
            function = trace.get("histfunc", "count")
            if function not in ("count", "sum") or trace.get("histnorm"):
                return None
            sizes = sizes if function == "sum" and sizes else itertools.repeat(1)
        elif trace.get("type", "scatter") not in ("bar", "scatter", "box", "violin"):
            return None
        pairs += zip(values_of(trace[key]), sizes, strict=False)
    return ordered_by_value(pairs, aggregate, descending=descending)


def _is_aggregated(trace: Json, key: str) -> bool:
    if trace.get("type") not in _HISTOGRAMS:
        return False
    if trace["type"] != "histogram":
        return key == "z"
    return (
        "x" in trace and "y" in trace and key == ("x" if trace.get("orientation") == "h" else "y")
    )


def _size_key(trace: Json) -> str:
    """The attribute that has the lengths of bars, or the heights of an area."""
    if trace.get("type") == "barpolar":
        return "r"
    is_horizontal = "y" not in trace or (trace.get("type") == "funnel" and "x" in trace)
    return "x" if trace.get("orientation", "h" if is_horizontal else "v") == "h" else "y"


def _places_and_sizes(trace: Json) -> Iterator[tuple[Any, Any]]:
    size_key = _size_key(trace)
    place_key = {"x": "y", "y": "x", "r": "theta"}[size_key]
    array = trace.get(place_key)
    places: Any = values_of(array)
    if array is None:
        places = itertools.count(trace.get(f"{place_key}0", 0), trace.get(f"d{place_key}", 1))
    elif isinstance(array, list) and array and isinstance(array[0], list):  # nested categories
        places = zip(*array, strict=False)
    subplot = (trace.get("xaxis", "x"), trace.get("yaxis", "y"), trace.get("subplot"))
    for place, size in zip(places, values_of(trace[size_key]), strict=False):
        if place is not None:
            yield (subplot, place), size


def _bar_mode(trace: Json, layout: Json) -> str:
    if trace["type"] == "barpolar":
        return str(layout.get(trace.get("subplot", "polar"), {}).get("barmode", "stack"))
    if trace["type"] == "funnel":
        return str(layout.get("funnelmode", "stack"))
    return str(layout.get("barmode", "group"))


def _stack_bars(trace: Json, mode: str, stacks: Stacks) -> None:
    """Side by side with other traces, a trace's own bars at one place are still stacked."""
    group = id(trace) if mode == "group" else trace.get("offsetgroup", "")
    for place, size in _places_and_sizes(trace):
        stacks.add((trace["type"], group, place), size, by_sign=mode != "stack")


def _stack_area(trace: Json, stacks: Stacks) -> None:
    """An area is stacked on other traces, and never on its own points."""
    seen: Counter[Any] = Counter()
    for place, size in _places_and_sizes(trace):
        seen[place] += 1
        stacks.add(("area", trace["stackgroup"], place, seen[place]), size, by_sign=False)


def _floating_bars(trace: Json) -> Iterator[Any]:
    """Both ends of each bar."""
    bases = values_of(trace["base"]) or itertools.repeat(trace["base"])
    for base, size in zip(bases, values_of(trace[_size_key(trace)]), strict=False):
        if is_number(size):
            yield from (base, base + size) if is_number(base) else (base,)


def _running_totals(trace: Json) -> Iterator[float]:
    base = trace.get("base", 0)
    measures = itertools.chain(values_of(trace.get("measure")), itertools.repeat("relative"))
    total: float = 0
    yield base
    for size, measure in zip(values_of(trace[_size_key(trace)]), measures, strict=False):
        if is_number(size) and measure not in ("total", "t"):
            total = size if measure in ("absolute", "a") else total + size
        yield base + total
