"""A run's `cursor`, which says how much of its output a reply has given.

Output is not only appended to: a progress bar redraws its line, and `clear_output` removes all. So
a cursor holds checksums too. If what came before it has changed, the next reply starts earlier.
"""

import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ..errors import InvalidArgument
from ..models import Attachment

_CHECKED_BYTES = 4096
_NUMBER = r"[0-9a-f]{1,12}"
_MARK = rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}"
_CURSOR = re.compile(rf"[0-9a-f]{{3}}(?:-(?:{_MARK}(?:_{_MARK})?)?){{0,3}}")


class Text(Protocol):
    """A log, or anything else that grows by lines."""

    size: int

    @property
    def lines(self) -> int:
        """How many it has, counting a last one that has no newline."""

    def read(self, start: int, length: int) -> bytes: ...


class Position(NamedTuple):
    """A place in a text: the number of bytes before it, and of whole lines."""

    offset: int = 0
    line: int = 0


class AttachmentLines:
    """A run's attachments as a `Text`, with a line for each."""

    def __init__(self, attachments: Sequence[Attachment]) -> None:
        keys = (f"{attachment.path} {attachment.sha256}".encode() for attachment in attachments)
        self._data = b"".join(b"%08x\n" % zlib.crc32(key) for key in keys)
        self.size = len(self._data)
        self.lines = len(attachments)

    def read(self, start: int, length: int) -> bytes:
        return self._data[start : start + length]


def cursor_at_end(run_id: str, texts: Sequence[Text]) -> str:
    """`texts` are the run's stdout, stderr and attachments."""
    return "-".join([_tag(run_id), *("_".join(_marks(text)) for text in texts)]).rstrip("-")


def positions_after(cursor: str | None, run_id: str, texts: Sequence[Text]) -> list[Position]:
    """Where the output starts that is new since the cursor, in each of the texts."""
    if cursor is None:
        return [Position()] * len(texts)
    check_cursor(cursor, run_id)
    parts = [*cursor.split("-")[1:], *[""] * len(texts)]  # those of empty texts are left off
    return [_resume(marks, text) for marks, text in zip(parts, texts, strict=False)]


def check_cursor(cursor: str, run_id: str) -> None:
    if not (_CURSOR.fullmatch(cursor) and cursor.startswith(_tag(run_id))):
        raise InvalidArgument(
            f"since: it is not a cursor of {run_id}.",
            "Pass the cursor of an earlier reply about this run, or leave it out.",
        )


def _marks(text: Text) -> list[str]:
    """A mark at the end, and one at the start of the last line if that may still change."""
    if not text.size:
        return []
    tail = _before(text, text.size)
    if tail.endswith(b"\n") and not isinstance(text, AttachmentLines):
        return [_mark(Position(text.size, text.lines), tail)]
    whole_lines = text.lines if tail.endswith(b"\n") else text.lines - 1
    marks = [_mark(Position(text.size, whole_lines), tail)]
    newline = tail.rfind(b"\n", 0, -1)
    if newline >= 0:
        line_start = text.size - len(tail) + newline + 1
        marks.append(_mark(Position(line_start, text.lines - 1), _before(text, line_start)))
    return marks


def _resume(marks: str, text: Text) -> Position:
    for mark in filter(None, marks.split("_")):
        offset, line, _ = (int(number, 16) for number in mark.split("."))
        position = Position(offset, line)
        if offset <= text.size and mark == _mark(position, _before(text, offset)):
            return position
    return Position()


def _mark(position: Position, text_before: bytes) -> str:
    return f"{position.offset:x}.{position.line:x}.{zlib.crc32(text_before) >> 8:x}"


def _before(text: Text, offset: int) -> bytes:
    start = max(0, offset - _CHECKED_BYTES)
    return text.read(start, offset - start)


def _tag(run_id: str) -> str:
    return f"{zlib.crc32(run_id.encode()) >> 20:03x}"
