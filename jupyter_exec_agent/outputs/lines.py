"""Paging and searching lines in a UTF-8 text of any size, which arrives in blocks."""

import math
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from unicodedata import normalize

import regex

from ..errors import InvalidArgument
from ..models import LogPage
from ..workers import cancellable, check_cancelled

# A line is searched in pieces of about this size, so that one line cannot fill the memory.
_PIECE_BYTES = 4 * 2**20
_SECS_FOR_ONE_SEARCH = 1.0
_MAX_REPEATS = 100_000
_FAILS_BESIDE_A_NEWLINE = re.compile(r"\\[AZz]|\(\?<?!")
_EXCERPT_CHARS = 300
_EXCERPT_CHARS_BEFORE_MATCH = 100
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))  # of a character in UTF-8


class LineMatch(NamedTuple):
    """A line that matches, and the lines around it. Each long line is cut to an excerpt."""

    number: int
    text: str
    before: list[str]
    after: list[str]


class Pattern:
    """A caller's regular expression. Searching releases the GIL, and stops after `secs` in all."""

    def __init__(self, source: str, secs: float = 20) -> None:
        hint = "Send a simpler regular expression, or escape it to search for plain text."
        if _unrolled_repeats(source) > _MAX_REPEATS:
            raise InvalidArgument("pattern: its repeat counts are too large.", hint)
        try:
            self._compiled = regex.compile(normalize("NFC", source), regex.MULTILINE)
        except (regex.error, RecursionError, ValueError, KeyError, OverflowError) as error:
            raise InvalidArgument(f"pattern: not a regular expression: {error}.", hint) from None
        self.needs_each_line = _FAILS_BESIDE_A_NEWLINE.search(source) is not None
        """Whether it can match a line, and yet not a text that holds that line."""
        self._deadline = time.monotonic() + secs

    def check_deadline(self) -> None:
        check_cancelled()
        if time.monotonic() > self._deadline:
            raise InvalidArgument(
                "pattern: the search took too long.", "Search fewer files or lines."
            )

    def may_match(self, text: str) -> bool:
        """If not, `matches` finds nothing in this text, which must fit in one of its blocks."""
        if self.needs_each_line:
            return True
        # `matches` searches a last line without a newline by itself.
        whole_lines, newline, rest = normalize("NFC", text).rpartition("\n")
        return any(part and self.find(part) is not None for part in (whole_lines + newline, rest))

    def find(self, text: str, start: int = 0) -> int | None:
        """Where the first match starts, if there is one."""
        self.check_deadline()
        try:
            match = self._compiled.search(
                text, start, concurrent=True, timeout=_SECS_FOR_ONE_SEARCH
            )
        except (TimeoutError, MemoryError):
            raise InvalidArgument(
                "pattern: the regular expression backtracks too much and was stopped.",
                "Avoid repeats within repeats, such as (a+)+ or (a|aa)*.",
            ) from None
        return match.start() if match else None


def _unrolled_repeats(source: str) -> int:
    """An estimate. Compiling unrolls counted repeats, so nested ones take exponential memory."""
    of_groups = re.findall(r"[)}\s]\{(\d+)", source)
    of_characters = re.findall(r"(?<![)}\s])\{(\d+)", source)
    longest = max([1, *map(int, of_characters)])
    return longest * math.prod(max(1, int(count)) for count in of_groups)


def matches(blocks: Iterable[bytes], pattern: Pattern, context: int = 0) -> Iterator[LineMatch]:
    """Each matching line, with up to `context` lines before and after it."""
    number = 1  # of the next line
    last_reported = 0
    before: deque[str] = deque(maxlen=context)
    waiting: deque[LineMatch] = deque()  # for the lines after them

    def advance(text: str) -> None:
        """Counts these lines, and keeps those that are context for a match."""
        nonlocal number
        number += text.count("\n")
        if context and text:
            text = text.removesuffix("\n")
            for match in waiting:
                missing = context - len(match.after)
                match.after.extend(map(_excerpt, text.split("\n", context)[:missing]))
            before.extend(map(_excerpt, text.rsplit("\n", context)[-context:]))

    for piece in _pieces(blocks):
        text = normalize("NFC", piece)  # an accent can be written in two ways
        position = 0
        for start, end, match_start in _matching_lines(text, pattern):
            advance(text[position:start])
            excerpt = _excerpt(text[start:end], match_start - start)
            match = LineMatch(number, excerpt, list(before), [])
            position = end + 1
            advance(text[start:position])
            if match.number != last_reported:  # a line can span pieces
                last_reported = match.number
                waiting.append(match)
            while waiting and len(waiting[0].after) == context:
                yield waiting.popleft()
        advance(text[position:])
    yield from waiting


def _matching_lines(text: str, pattern: Pattern) -> Iterator[tuple[int, int, int]]:
    """Where each matching line starts and ends, and where its match starts."""
    position = 0
    while position < len(text):
        found = position if pattern.needs_each_line else pattern.find(text, position)
        if found is None:
            return
        start = text.rfind("\n", 0, found) + 1
        end = text.find("\n", found)
        if end < 0:
            end = len(text)
        position = end + 1
        # What was found may have spanned lines. What counts is a match within one.
        if start < len(text) and (match_start := pattern.find(text[start:end])) is not None:
            yield start, end, start + match_start


def _excerpt(line: str, match_start: int = 0) -> str:
    if len(line) <= _EXCERPT_CHARS:
        return line
    start = max(0, min(match_start - _EXCERPT_CHARS_BEFORE_MATCH, len(line) - _EXCERPT_CHARS))
    end = start + _EXCERPT_CHARS
    prefix = "…" if start > 0 else ""
    suffix = "…" if end < len(line) else ""
    return prefix + line[start:end] + suffix


def _pieces(blocks: Iterable[bytes]) -> Iterator[str]:
    """The text in pieces that end at a line's end, unless the line is longer than a piece."""
    rest = b""
    for block in blocks:
        rest += block
        cut = rest.rfind(b"\n") + 1
        if not cut and len(rest) > _PIECE_BYTES:
            cut = len(rest)
        if cut:
            yield rest[:cut].decode(errors="replace")
            rest = rest[cut:]
    if rest:
        yield rest.decode(errors="replace")


def page(blocks: Iterable[bytes], start: int, end: int | None, offset: int, limit: int) -> LogPage:
    """Lines `start` to `end`, less `offset` bytes of the first, in at most `limit` bytes."""
    # One byte more than fits shows that the page is truncated.
    data, total_lines = _read_from(blocks, start, offset, limit + 1)
    if end is not None:
        wanted = end - start + 1
        *lines, rest = data.split(b"\n", min(wanted, len(data)))
        if len(lines) == wanted:
            del data[len(data) - len(rest) :]
    truncated = len(data) > limit
    if truncated:
        last_line_end = data.rfind(b"\n", 0, limit) + 1
        del data[last_line_end or limit :]

    text = data.decode(errors="ignore")
    whole_lines = text.count("\n")
    ends_within_a_line = text != "" and not text.endswith("\n")
    next_line = next_offset = None
    if truncated:
        next_line = start + whole_lines
        next_offset = 0 if whole_lines else offset + len(text.encode())
    return LogPage(
        text=text,
        start_line=start,
        end_line=start + whole_lines if ends_within_a_line else start + whole_lines - 1,
        total_lines=total_lines,
        truncated=truncated,
        next_line=next_line,
        next_offset=next_offset,
    )


def _read_from(blocks: Iterable[bytes], line: int, offset: int, size: int) -> tuple[bytearray, int]:
    """Up to `size` bytes from `offset` within that line, and the number of lines in all blocks."""
    data = bytearray()
    newlines = 0
    to_skip = offset
    ends_with_newline = True
    for block in filter(None, cancellable(blocks)):
        newlines_in_block = block.count(b"\n")
        lines_to_skip = max(0, line - 1 - newlines)
        if len(data) < size and newlines_in_block >= lines_to_skip:
            wanted = block.split(b"\n", lines_to_skip)[-1]
            line_end = wanted.find(b"\n", 0, to_skip)
            if line_end >= 0:  # an offset never skips beyond its line
                to_skip = line_end
            data += wanted[to_skip : to_skip + size - len(data)]
            to_skip = max(0, to_skip - len(wanted))
        newlines += newlines_in_block
        ends_with_newline = block.endswith(b"\n")
    return data, newlines if ends_with_newline else newlines + 1


def page_of_matches(
    blocks: Iterable[bytes], pattern: Pattern, start: int, end: int | None, limit: int, total: int
) -> LogPage:
    """The matching lines from `start` to `end`, each after its number, in about `limit` bytes.

    `total` is the number of lines in all blocks.
    """
    found: list[str] = []
    room = limit
    next_line = None
    for number, line, _, _ in matches(blocks, pattern):
        if end is not None and number > end:
            break
        if number >= start:
            entry = f"{number}: {line}\n"
            room -= len(entry.encode())
            if room < 0 and found:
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


def last_page(
    read_blocks: Callable[[], Iterable[bytes]], start: int, end: int | None, limit: int
) -> LogPage:
    """Like `page`, but of lines that do not all fit it keeps the end."""
    line, offset = _start_of_tail(read_blocks(), end, limit)
    if line < start:
        line, offset = start, 0
    found = page(read_blocks(), line, end, offset, limit)
    found.truncated = (line, offset) != (start, 0)
    found.start_offset = offset
    return found


def _start_of_tail(blocks: Iterable[bytes], end: int | None, limit: int) -> tuple[int, int]:
    """The line, and the offset in it, from which the text up to line `end` fits in `limit`."""
    line, offset = 1, 0  # of the tail's first byte
    tail = b""
    for block in cancellable(blocks):
        tail += block
        is_past_end = end is not None and line + tail.count(b"\n") > end
        if end is not None and is_past_end:
            tail = tail[: len(tail) - len(tail.split(b"\n", end - line + 1)[-1])]
        dropped, tail = tail[:-limit], tail[-limit:]
        line += dropped.count(b"\n")
        _, newline, last_line = dropped.rpartition(b"\n")
        offset = len(last_line) + (0 if newline else offset)
        if is_past_end:
            break
    if offset and b"\n" in tail[:-1]:
        return line + 1, 0
    return line, offset + len(tail) - len(tail.lstrip(_CONTINUATION_BYTES))
