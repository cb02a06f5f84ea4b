"""Unified diffs, in bounded time and size. It is pure."""

import difflib
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..workers import check_cancelled

_CONTEXT_LINES = 3
_MAX_STEPS = 10_000_000
_MAX_LINE_CHARS = 400
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

_Opcode = tuple[str, int, int, int, int]


class Diff(NamedTuple):
    """A diff's text, which may be cut short, and the counts of all its lines."""

    text: str
    is_truncated: bool
    lines_added: int
    lines_removed: int
    is_exact: bool
    """False if there was too much to compare, so that it shows unchanged lines as changed."""


def diff_of(before: str, after: str, max_chars: int) -> Diff:
    """Both texts have `\\n` for a line end."""
    old, new = _LINE.findall(before), _LINE.findall(after)
    hunks, is_exact = _hunks(old, new)
    changed = [opcode for hunk in hunks for opcode in hunk if opcode[0] != "equal"]
    shown: list[str] = []
    is_truncated = False
    for line in (line for hunk in hunks for line in _lines_of(hunk, old, new)):
        if len(line) > _MAX_LINE_CHARS:
            line, is_truncated = f"{line[:_MAX_LINE_CHARS]}…\n", True
        max_chars -= len(line)
        if max_chars < 0:
            is_truncated = True
            break
        shown.append(line)
    added = sum(end - start for _, _, _, start, end in changed)
    removed = sum(end - start for _, start, end, _, _ in changed)
    return Diff("".join(shown), is_truncated, added, removed, is_exact)


class _Matcher(difflib.SequenceMatcher[str]):
    """Matching takes quadratic time at worst. Past a budget, what is left counts as replaced."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self.is_exact = True
        self._steps_left = _MAX_STEPS
        positions: dict[str, list[int]] = vars(self)["b2j"]
        steps = (1 + len(positions.get(line, ())) for line in old)
        self._steps_before = list(itertools.accumulate(steps, initial=0))

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        check_cancelled()
        steps = self._steps_before[-1 if ahi is None else ahi] - self._steps_before[alo]
        if steps > self._steps_left:
            self.is_exact = False
            return difflib.Match(alo, blo, 0)
        self._steps_left -= steps
        return super().find_longest_match(alo, ahi, blo, bhi)


def _hunks(old: list[str], new: list[str]) -> tuple[list[list[_Opcode]], bool]:
    """Only what lies between the common start and the common end is matched."""
    head = _common_count(old, new)
    tail = _common_count(old[head:][::-1], new[head:][::-1])
    start, end = max(0, head - _CONTEXT_LINES), max(0, tail - _CONTEXT_LINES)
    matcher = _Matcher(old[start : len(old) - end], new[start : len(new) - end])
    hunks: list[list[_Opcode]] = [
        [(tag, i + start, j + start, k + start, m + start) for tag, i, j, k, m in group]
        for group in matcher.get_grouped_opcodes(_CONTEXT_LINES)
    ]
    return hunks, matcher.is_exact


def _common_count(old: list[str], new: list[str]) -> int:
    differing = (
        index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]
    )
    return next(differing, min(len(old), len(new)))


def _lines_of(hunk: Sequence[_Opcode], old: list[str], new: list[str]) -> Iterator[str]:
    first, last = hunk[0], hunk[-1]
    yield f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@\n"
    for tag, old_start, old_end, new_start, new_end in hunk:
        sides = [(" " if tag == "equal" else "-", old[old_start:old_end])]
        if tag != "equal":
            sides.append(("+", new[new_start:new_end]))
        for mark, lines in sides:
            for line in lines:
                ending = "" if line.endswith("\n") else "\n\\ No newline at end of file\n"
                yield f"{mark}{line}{ending}"


def _range(start: int, end: int) -> str:
    """An empty range is named by the line before it."""
    return f"{start + 1 if end > start else start},{end - start}"
