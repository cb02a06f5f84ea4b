"""The results of a workload."""

from dataclasses import dataclass, field
from statistics import median
from typing import Literal


@dataclass
class Metric:
    """One quantity, for each system or case. One that did not finish has only a note."""

    title: str
    unit: str
    values: dict[str, float]
    notes: dict[str, str] = field(default_factory=dict)
    charted: bool = True

    @property
    def names(self) -> list[str]:
        return list(self.values | self.notes)

    def ratio(self, name: str, other: str) -> float | None:
        if name in self.values and other in self.values:
            return self.values[name] / self.values[other]
        return None

    def format_value(self, name: str) -> str:
        return format_quantity(self.values.get(name), self.unit)

    def format_with_note(self, name: str) -> str:
        note = self.notes.get(name, "")
        if name not in self.values:
            return note
        return f"{self.format_value(name)} ({note})" if note else self.format_value(name)


@dataclass
class Target:
    """A limit that a measured value should keep."""

    title: str
    basis: str
    """The figures from which `value` was worked out, as text."""
    value: float | None
    bound: Literal["at most", "at least"]
    limit: float
    unit: str = "x"

    @classmethod
    def of_ratio(
        cls,
        title: str,
        metric: Metric,
        names: tuple[str, str],
        bound: Literal["at most", "at least"],
        limit: float,
    ) -> "Target":
        basis = " / ".join(map(metric.format_value, names))
        return cls(title, basis, metric.ratio(*names), bound, limit)

    @classmethod
    def of_times(cls, title: str, ms: float, other_ms: float | None, limit: float) -> "Target":
        basis = f"{format_quantity(ms, 'ms')} / {format_quantity(other_ms, 'ms')}"
        return cls(title, basis, ms / other_ms if other_ms else None, "at most", limit)

    @property
    def status(self) -> str:
        if self.value is None:
            return "not measured"
        is_met = self.value <= self.limit if self.bound == "at most" else self.value >= self.limit
        return "met" if is_met else "missed"


@dataclass
class Result:
    """What one workload measured, how, and against which targets."""

    title: str
    method: str
    metrics: list[Metric]
    targets: list[Target]


def medians(samples: dict[str, list[float]]) -> dict[str, float]:
    return {name: median(values) for name, values in samples.items()}


def format_quantity(value: float | None, unit: str) -> str:
    if value is None:
        return "none"
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number} {unit}"
