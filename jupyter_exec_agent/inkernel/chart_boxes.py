"""Finds box plots, which matplotlib keeps only as loose lines, and names each box's median."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

from .chart_axes import abridged, category_at, legend_entries

_PLACE_DIGITS = 6


class Box(NamedTuple):
    """One box of a box plot."""

    across: int
    """The dimension along which the boxes stand side by side."""
    place: float
    median: float
    """NaN if the data had a NaN or no values. matplotlib then draws nothing."""
    lines: list[Any]


def take_boxes(lines: list[Any]) -> tuple[list[Box], list[Any]]:
    """The boxes in order of place, and the other lines.

    A box's lines come in this order: the box unless it is filled, two whiskers, two caps, the
    median, and markers for the mean and the outliers.
    """
    boxes: list[Box] = []
    others: list[Any] = []
    index = 0
    while index < len(lines):
        box = _box_of(lines[index : index + 5])
        if box is None:
            others.append(lines[index])
            index += 1
            continue
        if others and others[-1] is lines[index - 1] and _is_closed(others[-1].get_xydata()):
            others.pop()
        index += 5
        for line in lines[index : index + 2]:
            is_elsewhere = (line.get_xydata()[:, box.across] != box.place).any()
            if line.get_linestyle() != "None" or is_elsewhere:
                break
            box.lines.append(line)
            index += 1
        boxes.append(box)
    return sorted(boxes, key=lambda box: box.place), others


def describe_boxes(boxes: list[Box], axes: Any) -> str:
    axis = axes.yaxis if boxes[0].across else axes.xaxis
    names = category_at(axis, [box.place for box in boxes])
    if len(set(names)) < len(names):  # a category has a box for each hue
        hues = _hues(boxes, axes)
        names = ["/".join(filter(None, pair)) for pair in zip(names, hues)]  # noqa: B905
    medians = []
    for name, box in zip(names, boxes):  # noqa: B905
        median = "not drawn (NaN or no values)" if math.isnan(box.median) else f"{box.median:.5g}"
        medians.append(f"{name}: {median}" if name else median)
    return f"box plot of {len(boxes)} with medians [{abridged(medians)}]"


def _box_of(lines: list[Any]) -> Box | None:
    """None unless these are a box's whiskers, caps and median."""
    points = [line.get_xydata() for line in lines]
    if [len(ends) for ends in points] != [2] * 5:
        return None
    low_whisker, high_whisker, low_cap, high_cap, median = points
    for across, along in ((0, 1), (1, 0)):
        place = low_whisker[0, across]
        if (
            {*low_whisker[:, across], *high_whisker[:, across]} == {place}
            and _are_same(low_cap[:, along], low_whisker[[1, 1], along])
            and _are_same(high_cap[:, along], high_whisker[[1, 1], along])
            and _are_same(median[0, along], median[1, along])
            and median[:, across].min() < place < median[:, across].max()
        ):
            return Box(across, place, median[0, along], lines)
    return None


def _hues(boxes: list[Box], axes: Any) -> list[str]:
    """Each box's name in the legend, found by its colour. It is empty if that is not certain."""
    to_hex = sys.modules["matplotlib.colors"].to_hex
    names: dict[str, set[str]] = {}
    for colour, name in legend_entries(axes):
        names.setdefault(colour, set()).add(name)
    fills = {}
    for patch in axes.patches:
        if type(patch).__name__ == "PathPatch":
            sides = patch.get_path().vertices[:, boxes[0].across]
            middle = round((sides.min() + sides.max()) / 2, _PLACE_DIGITS)
            fills[middle] = patch.get_facecolor()
    hues = []
    for box in boxes:
        colour = to_hex(fills.get(round(box.place, _PLACE_DIGITS), box.lines[0].get_color()))
        found = names.get(colour, set())
        hues.append(next(iter(found)) if len(found) == 1 else "")
    return hues


def _is_closed(points: Any) -> bool:
    return len(points) > 2 and _are_same(points[0], points[-1])


def _are_same(first: Any, second: Any) -> bool:
    return bool(sys.modules["numpy"].array_equal(first, second, equal_nan=True))
