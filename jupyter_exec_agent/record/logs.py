"""A run's stdout and stderr logs: written as the text arrives, and read at any offset."""

import contextlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from ..errors import StorageUnavailable
from ..models import Stream
from ..outputs.terminal import Terminal
from ..workers import check_cancelled
from .records import LogTotals, RunRecord

_BLOCK_BYTES = 2**18
_MAX_TAIL_BYTES = 2**20
_MAX_MARKER_BYTES = 128
_RECENT_CHARS = 2000


class LogWriter:
    """Writes one stream of a run to a file, as a terminal would show it, up to `max_bytes`.

    The file has up to four parts. The head is only appended to, and each flush rewrites the rest:

    1. the head: the stream from its start, until the log is nearly full;
    2. a marker that says how much was dropped, if anything was;
    3. the tail: the latest text after the head;
    4. the terminal's screen, which a carriage return or an escape sequence can still change.

    `before` has the totals of a log that is being continued, as for late output.
    """

    def __init__(self, path: Path, max_bytes: int, before: LogTotals | None) -> None:
        self._path = path
        self._max_bytes = max_bytes
        self._terminal = Terminal()
        if before is None:
            self._reset(0, LogTotals(size=0, crc32=0))
        else:
            self._reset(_file_size(path) if before.size is None else before.size, before)

    def _reset(self, flushed_bytes: int, totals: LogTotals) -> None:
        self.totals = totals
        """The file's totals as of the last flush."""
        self._initial_totals = totals
        # The part of the head that is on disk.
        self._flushed_bytes = flushed_bytes
        self._flushed_lines = totals.lines
        self._flushed_crc32 = totals.crc32
        self._unflushed_head = bytearray()
        self._tail = bytearray()
        room = self._max_bytes - flushed_bytes
        self._max_tail_bytes = max(0, min(_MAX_TAIL_BYTES, self._max_bytes // 2, room))
        self._dropped_bytes = 0
        self._dropped_lines = 0
        self._recent_text = ""
        self._is_dirty = False

    @property
    def size(self) -> int:
        """The size of the head, in which an offset stays valid."""
        return self._flushed_bytes + len(self._unflushed_head)

    @property
    def last_line(self) -> str:
        text = self._recent_text + self._terminal.screen[-_RECENT_CHARS:]
        return text.rstrip().rpartition("\n")[2]

    def write(self, text: str) -> None:
        self._append(self._terminal.feed(text))
        if len(self._unflushed_head) > _BLOCK_BYTES:
            self.flush()

    def end_line(self) -> None:
        """Add a newline, unless the log is empty or ends with one."""
        text = self._recent_text + self._terminal.screen
        if text and not text.endswith("\n"):
            self.finalize_text()
            self._append("\n")

    def finalize_text(self) -> None:
        """Move the screen into the log, so that no later write can change the text so far."""
        self._append(self._terminal.take_screen())

    def clear(self) -> None:
        """Discard all text. The next flush empties the file."""
        self._terminal.take_screen()
        self._reset(0, LogTotals(size=0, crc32=0))
        self._is_dirty = True

    def flush(self) -> None:
        if not self._is_dirty:
            return
        marker = self._dropped_marker()
        rest = marker + self._tail + self._terminal.screen.encode()
        # Taken before the write, which may fail: a full disk must not fill the memory too.
        head = self._unflushed_head
        self._unflushed_head = bytearray()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            file.seek(self._flushed_bytes)
            file.write(head + rest)
            file.truncate()
        self._is_dirty = False
        self._flushed_bytes += len(head)
        self._flushed_lines += head.count(b"\n")
        crc32 = None
        if self._flushed_crc32 is not None:
            self._flushed_crc32 = zlib.crc32(head, self._flushed_crc32)
            crc32 = zlib.crc32(rest, self._flushed_crc32)
        # The marker is subtracted, so that the file and what was dropped add up to the stream.
        initial = self._initial_totals
        self.totals = LogTotals(
            lines=self._flushed_lines + rest.count(b"\n"),
            dropped_bytes=initial.dropped_bytes + self._dropped_bytes - len(marker),
            dropped_lines=initial.dropped_lines + self._dropped_lines - marker.count(b"\n"),
            size=self._flushed_bytes + len(rest),
            crc32=crc32,
        )

    def _dropped_marker(self) -> bytes:
        if not self._dropped_bytes:
            return b""
        dropped = f"{self._dropped_bytes:,} bytes in {self._dropped_lines:,} lines"
        return f"\n[… {dropped} were not kept: the log is at max_log_bytes …]\n".encode()

    def _append(self, text: str) -> None:
        """Add final text to the head while it has room, and after that to the tail."""
        self._is_dirty = True
        self._recent_text = (self._recent_text + text[-_RECENT_CHARS:])[-_RECENT_CHARS:]
        data = text.encode()
        if not self._tail and not self._dropped_bytes:
            head_room = max(0, self._max_bytes - self._max_tail_bytes - self.size)
            cut = _next_character_start(data, head_room)
            self._unflushed_head += data[:cut]
            data = data[cut:]
        self._tail += data
        if self._dropped_bytes or len(self._tail) > self._max_tail_bytes:
            kept_bytes = max(0, self._max_tail_bytes - _MAX_MARKER_BYTES)
            cut = _next_character_start(self._tail, max(0, len(self._tail) - kept_bytes))
            self._dropped_bytes += cut
            self._dropped_lines += self._tail.count(b"\n", 0, cut)
            del self._tail[:cut]


class Transcript:
    """Reads one stream of a run as the agent sees it: the log, with each display's text inserted.

    With `checked_size`, the file is known to have that many bytes, and a read fails if it has lost
    them. Without it, the file may still be changing, and is read as it is.
    """

    def __init__(
        self,
        folder: Path,
        record: RunRecord,
        stream: Stream,
        displays: bool = True,
        checked_size: int | None = None,
    ) -> None:
        self._folder = folder
        self._stream = stream
        self._run_id = record.run_id
        self._is_checked = checked_size is not None
        self.totals = record.logs.get(stream) or LogTotals()
        self._newlines = self.totals.lines
        file_size = checked_size
        if file_size is None:
            file_size = _file_size(self._path) if stream in record.logs else 0
        # Each part is a range of the file's bytes, or the text of a display.
        self._parts: list[range | bytes] = []
        start = 0
        if displays and stream == "stdout":
            for output in record.outputs:
                if output.text:
                    end = max(start, min(output.at, file_size))
                    self._parts += [range(start, end), output.text.encode()]
                    self._newlines += output.text.count("\n")
                    start = end
        self._parts.append(range(start, file_size))
        self.size = sum(map(len, self._parts))

    @property
    def _path(self) -> Path:
        return self._folder / self._stream

    @property
    def lines(self) -> int:
        """The number of lines, counting a last one that has no newline."""
        if not self.size:
            return 0
        ends_with_newline = self.read(self.size - 1, 1) == b"\n"
        return self._newlines if ends_with_newline else self._newlines + 1

    def read(self, start: int, length: int) -> bytes:
        data = bytearray()
        for part in self._parts:
            piece = part[start : start + length - len(data)]
            start = max(0, start - len(part))
            if isinstance(piece, bytes):
                data += piece
            elif piece:
                data += self._read_file(piece)
        return bytes(data)

    def blocks(self) -> Iterator[bytes]:
        for start in range(0, self.size, _BLOCK_BYTES):
            check_cancelled()
            yield self.read(start, _BLOCK_BYTES)

    def _read_file(self, span: range) -> bytes:
        data = b""
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(span.start)
            data = file.read(len(span))
        if self._is_checked and len(data) < len(span):
            raise StorageUnavailable(
                f"The {self._stream} log of {self._run_id} was removed or cut while it was read.",
                "Call again.",
            )
        return data


def _next_character_start(data: bytes | bytearray, offset: int) -> int:
    """The first offset from this one that is not inside a UTF-8 character."""
    while offset < len(data) and data[offset] & 0xC0 == 0x80:  # a continuation byte
        offset += 1
    return offset


def _file_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
