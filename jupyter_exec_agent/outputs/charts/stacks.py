"""The sums that a browser works out before it draws: stacks, and categories in order of value."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeGuard

UNKNOWN_ORDER = "not in the drawn order"
# By Plotly's and Vega-Lite's names.
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "sum": sum,
    "total": sum,
    "count": len,
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "average": statistics.fmean,
    "median": statistics.median,
}


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and math.isfinite(value)


def missing_note(values: Iterable[Any]) -> str:
    """Such as `2 missing`, for nulls, NaNs and infinities."""
    count = sum(v is None or (isinstance(v, float) and not math.isfinite(v)) for v in values)
    return f"{count:,} missing" if count else ""


class Stacks:
    """Puts each value on top of the earlier ones at its place."""

    def __init__(self) -> None:
        self.ends: list[float] = []
        """Where each value ends."""
        self._totals: dict[Hashable, float] = {}

    @property
    def is_stacked(self) -> bool:
        """False if every value has a place to itself."""
        return len(self.ends) > len(self._totals)

    def add(self, place: Hashable, value: Any, *, by_sign: bool) -> None:
        """With `by_sign`, negative values make a stack of their own."""
        if is_number(value):
            key = (place, by_sign and value < 0)
            self._totals[key] = self._totals.get(key, 0) + value
            self.ends.append(self._totals[key])


def ordered_by_value(
    pairs: Iterable[tuple[Any, Any]], aggregate: str, *, descending: bool
) -> list[str] | None:
    """The categories of (category, value) pairs. None if their order cannot be worked out."""
    groups: dict[str, list[float]] = defaultdict(list)
    for category, value in pairs:
        if isinstance(category, str):
            groups[category] += [value] if is_number(value) else []
    if aggregate not in _AGGREGATES or not groups or not all(groups.values()):
        return None
    return sorted(groups, key=lambda name: _AGGREGATES[aggregate](groups[name]), reverse=descending)


def in_order(values: list[Any], order: list[Any]) -> list[Any]:
    """The values that `order` names, and then the others as they came."""
    ranks = {name: rank for rank, name in enumerate(order) if isinstance(name, str)}
    last = len(order)
    return sorted(values, key=lambda v: ranks.get(v, last) if isinstance(v, str) else last)
