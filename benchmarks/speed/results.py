"""What a work finds."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass
class Measure:
    """One quantity, for each contender or case. One that did not finish has only a note."""

    title: str
    unit: str
    figures: dict[str, float]
    notes: dict[str, str] = field(default_factory=dict)
    charted: bool = True

    @property
    def names(self) -> list[str]:
        return list(self.figures | self.notes)

    def ratio(self, name: str, other: str) -> float | None:
        if name in self.figures and other in self.figures:
            return self.figures[name] / self.figures[other]
        return None

    def shown(self, name: str) -> str:
        return quantity(self.figures.get(name), self.unit)

    def described(self, name: str) -> str:
        note = self.notes.get(name, "")
        if name not in self.figures:
            return note
        return f"{self.shown(name)} ({note})" if note else self.shown(name)


@dataclass
class Target:
    title: str
    figures: str
    """What `value` was worked out from."""
    value: float | None
    bound: Literal["at most", "at least"]
    limit: float
    unit: str = "x"

    @classmethod
    def of_ratio(
        cls,
        title: str,
        measure: Measure,
        names: tuple[str, str],
        bound: Literal["at most", "at least"],
        limit: float,
    ) -> "Target":
        figures = " / ".join(map(measure.shown, names))
        return cls(title, figures, measure.ratio(*names), bound, limit)

    @property
    def verdict(self) -> str:
        if self.value is None:
            return "not measured"
        is_met = self.value <= self.limit if self.bound == "at most" else self.value >= self.limit
        return "met" if is_met else "missed"


@dataclass
class Result:
    title: str
    method: str
    measures: list[Measure]
    targets: list[Target]


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return "none"
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number} {unit}"
