"""Looks for facts in replies, whatever their layout, so that saying less cannot win."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .analysis import STEPS
from .transcript import Transcript

_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?!\w)")


@dataclass(frozen=True)
class Fact:
    """Words and numbers that a step's replies must hold, in this order."""

    step: str
    name: str
    parts: Sequence[str | float]
    tolerance: float = 0.001
    """How far a float may be from its value, as a share of it. An int must be exact."""

    def is_in(self, text: str) -> bool:
        position = 0
        for part in self.parts:
            found = self._find(part, text, position)
            if not found:
                return False
            position = found.end()
        return True

    def _find(self, part: str | float, text: str, start: int) -> re.Match[str] | None:
        if isinstance(part, str):
            return re.compile(rf"(?<!\w){re.escape(part)}(?!\w)").search(text, start)
        tolerance = 0 if isinstance(part, int) else self.tolerance
        for number in _NUMBER.finditer(text, start):
            if math.isclose(float(number[0]), part, rel_tol=tolerance):
                return number
        return None


def missing_from(transcript: Transcript, facts: Sequence[Fact]) -> dict[str, list[str]]:
    """What each step's replies lack, for the steps that lack something."""
    missing = {}
    for step in STEPS:
        calls = transcript.calls_of(step.name)
        text = "\n".join(call.text for call in calls)
        names = [fact.name for fact in facts if fact.step == step.name and not fact.is_in(text)]
        if step.draws_plot and not any(call.image_count for call in calls):
            names.append("the image")
        if names:
            missing[step.name] = names
    return missing
