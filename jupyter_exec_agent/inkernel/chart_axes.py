"""Reads the axes and the legend of a matplotlib plot: labels, and ranges in their own terms."""

from __future__ import annotations

import contextlib
import datetime
import math
import sys
from collections.abc import Iterator
from typing import Any

Span = tuple[float, float]

_MAX_NAMES = 6
# An end of a range this close to zero, relative to the range's width, is a rounding error.
_ROUNDING_ERROR = 1e-12
_NAMED_TICK_LOCATORS = ("FixedLocator", "StrCategoryLocator")
# Categories are one unit apart, and the boxes of a category's hues stand within that.
_CATEGORY_REACH = 0.5


def describe_axis(axis: Any, span: Span | None) -> str:
    """`span` is the range of what is drawn, in data coordinates, if that is known."""
    facts = []
    if span:
        with contextlib.suppress(Exception):  # such as a date beyond the year 9999
            facts.append(_describe_span(axis, span))
    if axis.get_scale() != "linear":
        facts.append(axis.get_scale())
    bracket = ", ".join(filter(None, facts))
    return " ".join(filter(None, [axis.get_label_text(), bracket and f"[{bracket}]"]))


def number_range(span: Span, is_linear: bool = False) -> str:
    """Five digits, or as many more as it takes to tell the two ends apart."""
    noise = (span[1] - span[0]) * _ROUNDING_ERROR if is_linear else 0
    low, high = (end if abs(end) > noise else 0 for end in span)
    digits = 5
    if low != high:
        digits = max(digits, 3 + int(math.log10(max(abs(low), abs(high)) / (high - low))))
    return f"{low:.{digits}g} to {high:.{digits}g}"


def abridged(names: list[str]) -> str:
    if len(names) > _MAX_NAMES:
        names = [*names[: _MAX_NAMES - 2], "…", names[-1]]
    return ", ".join(names)


def distinct(name: str) -> str:
    """In quotes if a list would hide where it starts or ends."""
    is_unclear = not name or name != name.strip() or ", " in name or "; " in name
    return f'"{name}"' if is_unclear else name


def category_at(axis: Any, places: list[float]) -> list[str]:
    """The tick label that each place belongs to, or its number on an axis of numbers."""
    if not _has_categories(axis):
        is_plain = type(axis.get_major_formatter()).__name__ == "ScalarFormatter"
        return [f"at {place:.5g}" if is_plain else "" for place in places]
    ticks = _ticks(axis)
    names = []
    for place in places:
        distance, label = min(((abs(at - place), text) for at, text in ticks), default=(0, ""))
        names.append(distinct(label) if label and distance <= _CATEGORY_REACH else "")
    return names


def legend_entries(axes: Any) -> Iterator[tuple[str, str]]:
    """The colour and the name of each patch in the plot's legend, or else in the figure's."""
    to_hex = sys.modules["matplotlib.colors"].to_hex
    for legend in [axes.get_legend()] if axes.get_legend() else axes.figure.legends:
        handles = getattr(legend, "legend_handles", [])  # since matplotlib 3.7
        for handle, text in zip(handles, legend.get_texts()):  # noqa: B905
            if hasattr(handle, "get_fill"):
                is_filled = handle.get_facecolor()[3] > 0
                colour = handle.get_facecolor() if is_filled else handle.get_edgecolor()
                yield to_hex(colour), distinct(text.get_text())


def _describe_span(axis: Any, span: Span) -> str:
    formatter = axis.get_major_formatter()
    formatter_name = type(formatter).__name__
    converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
    converter_name = type(converter).__name__

    if formatter_name == "TimeSeries_TimedeltaFormatter":
        return " to ".join(formatter(end) for end in span)
    if _has_categories(axis):
        low, high = sorted(axis.get_view_interval())
        in_view = (label for place, label in _ticks(axis) if label and low <= place <= high)
        return abridged([distinct(label) for label in in_view])
    if formatter_name == "TimeSeries_DateFormatter":
        return " to ".join(_period(round(end), formatter.freq) for end in span)
    if converter_name == "PeriodConverter" and hasattr(axis, "freq"):
        return " to ".join(_period(round(end), axis.freq) for end in span)
    if "Date" in formatter_name or "Date" in converter_name:
        return _date_range(span, axis.get_units())
    if converter_name == "TimeConverter":  # pandas counts a time of day in seconds
        return " to ".join(str(datetime.timedelta(seconds=round(end))) for end in span)
    if type(axis).__name__ == "ThetaAxis":
        return number_range((math.degrees(span[0]), math.degrees(span[1])), True) + " degrees"
    if unit := _duration_unit(axis):
        timedelta = sys.modules["numpy"].timedelta64
        seconds = timedelta(1, unit) / timedelta(1, "s")
        ends = " to ".join(_duration(end * seconds) for end in span)
        return f"{ends}, ticks in {unit}"
    return number_range(span, axis.get_scale() == "linear")


def _has_categories(axis: Any) -> bool:
    formatter_name = type(axis.get_major_formatter()).__name__
    # `set_ticklabels` makes a FuncFormatter, but so does code that only formats numbers.
    has_named_ticks = type(axis.get_major_locator()).__name__ in _NAMED_TICK_LOCATORS
    return formatter_name in ("StrCategoryFormatter", "FixedFormatter") or (
        formatter_name == "FuncFormatter" and has_named_ticks
    )


def _ticks(axis: Any) -> list[tuple[float, str]]:
    """Each tick's place and label. The formatter also has the labels that a shared axis hides."""
    places = axis.get_majorticklocs()
    labels = axis.get_major_formatter().format_ticks(places)
    return [(place, str(labels[index])) for index, place in enumerate(places)]


def _duration_unit(axis: Any) -> str | None:
    """matplotlib draws a timedelta as a bare count of its unit. Lines and bars keep the type."""
    numpy = sys.modules["numpy"]
    is_x = axis is axis.axes.xaxis
    if not is_x and axis is not axis.axes.yaxis:
        return None
    arrays = [line.get_xdata() if is_x else line.get_ydata() for line in axis.axes.lines]
    for bars in axis.axes.containers:
        if getattr(bars, "orientation", None) == ("horizontal" if is_x else "vertical"):
            arrays.append(bars.datavalues)
    types = (getattr(array, "dtype", None) for array in arrays)
    units = {numpy.datetime_data(kind)[0] for kind in types if getattr(kind, "kind", "") == "m"}
    return str(units.pop()) if len(units) == 1 and not units & {"Y", "M", "generic"} else None


def _duration(seconds: float) -> str:
    if 0 < abs(seconds) < 1:
        return f"{seconds:.5g} s"
    text = str(datetime.timedelta(seconds=abs(seconds))).replace(",", "")
    return f"-{text}" if seconds < 0 else text


def _period(ordinal: int, frequency: Any) -> str:
    """pandas plots a regular time series by the number of each period since 1970."""
    if getattr(frequency, "name", frequency) == "B":  # pandas has deprecated these periods
        return str(sys.modules["numpy"].busday_offset("1970-01-01", ordinal))
    return str(sys.modules["pandas"].Period(ordinal=ordinal, freq=frequency))


def _date_range(span: Span, units: Any) -> str:
    zone = units if isinstance(units, datetime.tzinfo) else None
    start, end = sys.modules["matplotlib.dates"].num2date(span, zone)
    date_format = "%Y-%m-%d"
    if end - start < datetime.timedelta(days=2):
        date_format += " %H:%M"
    if end - start < datetime.timedelta(minutes=10):
        date_format += ":%S"
    return f"{start:{date_format}} to {end:{date_format}}"
