"""Describes one axis of a matplotlib plot: its label, and its range in the axis's own terms."""

from __future__ import annotations

import contextlib
import datetime
import math
import sys
from typing import Any

Span = tuple[float, float]

_MAX_NAMES = 6
# An end of a range this close to zero, relative to the range's width, is a rounding error.
_ROUNDING_ERROR = 1e-12
_NAMED_TICK_LOCATORS = ("FixedLocator", "StrCategoryLocator")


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


def _describe_span(axis: Any, span: Span) -> str:
    formatter = axis.get_major_formatter()
    formatter_name = type(formatter).__name__
    converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
    converter_name = type(converter).__name__

    if formatter_name == "TimeSeries_TimedeltaFormatter":
        return " to ".join(formatter(end) for end in span)
    # `set_ticklabels` makes a FuncFormatter, but so does code that only formats numbers.
    has_named_ticks = type(axis.get_major_locator()).__name__ in _NAMED_TICK_LOCATORS
    if formatter_name in ("StrCategoryFormatter", "FixedFormatter") or (
        formatter_name == "FuncFormatter" and has_named_ticks
    ):
        return abridged(_tick_labels(axis))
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
    return number_range(span, axis.get_scale() == "linear")


def _tick_labels(axis: Any) -> list[str]:
    """The formatter also has the labels that a shared axis hides."""
    places = axis.get_majorticklocs()
    labels = axis.get_major_formatter().format_ticks(places)
    low, high = sorted(axis.get_view_interval())
    in_view = (str(labels[index]) for index, place in enumerate(places) if low <= place <= high)
    return list(filter(None, in_view))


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
