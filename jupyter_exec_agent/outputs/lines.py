"""Paging and searching lines in a UTF-8 text of any size, which arrives in blocks."""

import math
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from unicodedata import normalize

import regex

from ..errors import InvalidArgument
from ..models import LogPage
from ..workers import cancellable, check_cancelled

# A line is searched in pieces of about this size, so that one line cannot fill the memory.
_PIECE_BYTES = 4 * 2**20
_SECS_FOR_ONE_SEARCH = 1.0


class Pattern:
    """A regular expression from outside. It lets go of the GIL, and gives up in time."""

    def __init__(self, source: str, secs: float = 20) -> None:
        hint = "Send a simpler regular expression, or escape it to search for plain text."
        # Compiling unrolls counted repeats, so nested ones take exponential memory.
        of_groups = re.findall(r"[)}\s]\{(\d+)", source)
        of_characters = re.findall(r"(?<![)}\s])\{(\d+)", source)
        longest = max([1, *map(int, of_characters)])
        if longest * math.prod(max(1, int(count)) for count in of_groups) > 100_000:
            raise InvalidArgument("pattern: its repeat counts are too large.", hint)
        try:
            self._compiled = regex.compile(normalize("NFC", source), regex.MULTILINE)
        except (regex.error, RecursionError, ValueError, KeyError, OverflowError) as error:
            raise InvalidArgument(f"pattern: not a regular expression: {error}.", hint) from None
        self._deadline = time.monotonic() + secs

    def check_deadline(self) -> None:
        check_cancelled()
        if time.monotonic() > self._deadline:
            raise InvalidArgument(
                "pattern: the search took too long.", "Search fewer files or lines."
            )

    def find(self, text: str, start: int = 0, end: int | None = None) -> int | None:
        self.check_deadline()
        try:
            match = self._compiled.search(
                text, start, end, concurrent=True, timeout=_SECS_FOR_ONE_SEARCH
            )
        except (TimeoutError, MemoryError):
            raise InvalidArgument(
                "pattern: the regular expression backtracks too much and was stopped.",
                "Avoid repeats within repeats, such as (a+)+ or (a|aa)*.",
            ) from None
        return match.start() if match else None


def matches(
    blocks: Iterable[bytes], pattern: Pattern, context: int = 0
) -> Iterator[tuple[int, str, list[str], list[str]]]:
    """Each matching line's number and text, and the lines around it. Long lines are excerpts."""
    number, reported = 1, 0
    above: deque[str] = deque(maxlen=context)
    waiting: deque[tuple[int, str, list[str], list[str]]] = deque()  # for the lines below them

    def pass_over(text: str) -> None:
        nonlocal number
        number += text.count("\n")
        if context and text:
            text = text.removesuffix("\n")
            for *_, below in waiting:
                below += map(_excerpt, text.split("\n", context)[: context - len(below)])
            above.extend(map(_excerpt, text.rsplit("\n", context)[-context:]))

    for piece in _pieces(blocks):
        text, passed = normalize("NFC", piece), 0  # an accent can be written in two ways
        for start, end, hit in _hits(text, pattern):
            pass_over(text[passed:start])
            match = number, _excerpt(text[start:end], hit - start), list(above), list[str]()
            pass_over(text[start : (passed := end + 1)])
            if match[0] != reported:  # a line can span pieces
                reported = match[0]
                waiting.append(match)
            while waiting and len(waiting[0][3]) == context:
                yield waiting.popleft()
        pass_over(text[passed:])
    yield from waiting


def _hits(text: str, pattern: Pattern) -> Iterator[tuple[int, int, int]]:
    """Where each matching line starts and ends, and where its match is."""
    at = 0
    while at < len(text) and (found := pattern.find(text, at)) is not None:
        start, end = text.rfind("\n", 0, found) + 1, text.find("\n", found)
        end = len(text) if end < 0 else end
        at = end + 1
        # What was found may have spanned lines. What counts is a match within one.
        if start < len(text) and (hit := pattern.find(text, start, end)) is not None:
            yield start, end, hit


def _excerpt(line: str, at: int = 0) -> str:
    if len(line) <= 300:
        return line
    start = max(0, min(at - 100, len(line) - 300))
    return "…" * (start > 0) + line[start : start + 300] + "…" * (start + 300 < len(line))


def _pieces(blocks: Iterable[bytes]) -> Iterator[str]:
    rest = b""
    for block in blocks:
        rest += block
        cut = rest.rfind(b"\n") + 1 or (len(rest) if len(rest) > _PIECE_BYTES else 0)
        if cut:
            yield rest[:cut].decode(errors="replace")
            rest = rest[cut:]
    if rest:
        yield rest.decode(errors="replace")


def page(blocks: Iterable[bytes], start: int, end: int | None, offset: int, limit: int) -> LogPage:
    """Lines `start` to `end`, less `offset` bytes of the first, in at most `limit` bytes."""
    taken = bytearray()
    newlines, skip, last = 0, offset, b"\n"
    for block in filter(None, cancellable(blocks)):
        count = block.count(b"\n")
        if len(taken) <= limit and newlines + count >= start - 1:
            wanted = block.split(b"\n", max(0, start - 1 - newlines))[-1]
            if (line_end := wanted.find(b"\n", 0, skip)) >= 0:
                skip = line_end
            taken += wanted[skip : skip + limit + 1 - len(taken)]
            skip = max(0, skip - len(wanted))
        newlines, last = newlines + count, block[-1:]
    if end is not None:
        *lines, rest = taken.split(b"\n", min(end - start + 1, len(taken)))
        if len(lines) == end - start + 1:
            del taken[len(taken) - len(rest) :]
    truncated = len(taken) > limit
    if truncated:
        del taken[taken.rfind(b"\n", 0, limit) + 1 or limit :]
    text = taken.decode(errors="ignore")
    whole_lines = text.count("\n")
    return LogPage(
        text=text,
        start_line=start,
        end_line=start + whole_lines - (text == "" or text.endswith("\n")),
        total_lines=newlines + (last != b"\n"),
        truncated=truncated,
        next_line=start + whole_lines if truncated else None,
        next_offset=(0 if whole_lines else offset + len(text.encode())) if truncated else None,
    )


def page_of_matches(
    blocks: Iterable[bytes], pattern: Pattern, start: int, end: int | None, limit: int, total: int
) -> LogPage:
    """The matching lines from `start` to `end`, each after its number."""
    found: list[str] = []
    next_line = None
    for number, line, _, _ in matches(blocks, pattern):
        if end is not None and number > end:
            break
        if number >= start:
            entry = f"{number}: {line}\n"
            limit -= len(entry.encode())
            if limit < 0 and found:
                next_line = number
                break
            found.append(entry)
    return LogPage(
        text="".join(found),
        start_line=start,
        end_line=next_line - 1 if next_line else min(end or total, total),
        total_lines=total,
        truncated=next_line is not None,
        next_line=next_line,
        next_offset=None if next_line is None else 0,
    )
