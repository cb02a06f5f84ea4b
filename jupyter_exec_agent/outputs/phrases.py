"""The pieces that summaries are made of: titles, counts, lists of names and ranges."""

import math
import re
from collections.abc import Iterable
from typing import Any

from .bounds import one_line

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MIDNIGHT = re.compile(r"[T ]00:00:00(\.0+)?(?![.\d])")
_MAX_NAMES = 6
_MAX_NAME_CHARS = 80


def titled(kind: str, title: str) -> str:
    return f'{kind} "{one_line(title)}"' if title.strip() else kind


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def abridged(names: Iterable[str], limit: int = _MAX_NAMES) -> str:
    listed = list(names)
    if len(listed) > limit:
        listed = [*listed[: limit - 2], "…", listed[-1]]
    return ", ".join(one_line(name, _MAX_NAME_CHARS) for name in listed)


def distinct(name: str) -> str:
    """In quotes if a list would hide where it starts or ends."""
    is_unclear = not name or name != name.strip() or ", " in name or "; " in name
    return f'"{name}"' if is_unclear else name


def is_date(text: str) -> bool:
    return _DATE.match(text) is not None


def describe_axis(axis: str, name: str, values: list[Any], notes: Iterable[str] = ()) -> str:
    """Such as `x: mass [3 to 6, log]`. It is empty if there is nothing to say."""
    numbers = [v for v in values if isinstance(v, int | float) and math.isfinite(v)]
    labels = dict.fromkeys(value for value in values if isinstance(value, str))
    if numbers:
        span = f"{min(numbers):.5g} to {max(numbers):.5g}"
    elif labels and all(map(is_date, labels)):
        span = _MIDNIGHT.sub("", f"{min(labels)} to {max(labels)}")
    else:
        span = abridged(map(distinct, labels))
        if span and (remarks := ", ".join(filter(None, notes))):  # they are not more categories
            span, notes = f"{span} ({remarks})", ()
    if facts := ", ".join(filter(None, [span, *notes])):
        name = f"{name} [{facts}]".strip()
    return f"{axis}: {name}" if name else ""


def joined(parts: Iterable[str]) -> str:
    """One line of the parts that are not empty."""
    return "; ".join(filter(None, parts))
