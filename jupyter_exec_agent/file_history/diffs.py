"""Unified diffs, in bounded time and size. It is pure."""

import difflib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_CONTEXT_LINES = 3
# Matching takes quadratic time at worst, so a longer stretch of changes is shown as one.
_MAX_MATCHED_LINES = 3000
_MAX_LINE_CHARS = 400
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

_Opcode = tuple[str, int, int, int, int]


class Diff(NamedTuple):
    """A diff's text, which may be cut short, and the counts of all its lines."""

    text: str
    is_truncated: bool
    lines_added: int
    lines_removed: int


def diff_of(before: str, after: str, max_chars: int) -> Diff:
    """Both texts have `\\n` for a line end."""
    old, new = _LINE.findall(before), _LINE.findall(after)
    hunks = _hunks(old, new)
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
    return Diff("".join(shown), is_truncated, added, removed)


def _hunks(old: list[str], new: list[str]) -> list[list[_Opcode]]:
    """Only what lies between the common start and the common end is matched."""
    head = _common_count(old, new)
    tail = _common_count(old[head:][::-1], new[head:][::-1])
    start, kept_tail = max(0, head - _CONTEXT_LINES), min(tail, _CONTEXT_LINES)
    old_end, new_end = len(old) - tail, len(new) - tail
    if max(old_end, new_end) - head > _MAX_MATCHED_LINES:
        before = ("equal", start, head, start, head)
        after = ("equal", old_end, old_end + kept_tail, new_end, new_end + kept_tail)
        return [[before, ("replace", head, old_end, head, new_end), after]]
    matcher = difflib.SequenceMatcher(
        None, old[start : old_end + kept_tail], new[start : new_end + kept_tail]
    )
    return [
        [(tag, i + start, j + start, k + start, m + start) for tag, i, j, k, m in group]
        for group in matcher.get_grouped_opcodes(_CONTEXT_LINES)
    ]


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
