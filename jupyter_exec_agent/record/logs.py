"""A run's text on disk: written as it comes, and read in any part."""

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
_MARKER_BYTES = 128  # at most
_EMPTY = LogTotals(size=0, crc32=0)


class LogWriter:
    """The file is a head that only grows, and after it a tail that each flush writes again:
    the last text once the cap is reached, and what the terminal can still change."""

    def __init__(self, path: Path, max_bytes: int, before: LogTotals | None) -> None:
        self._path, self._max_bytes = path, max_bytes
        self._terminal = Terminal()
        if before is None:
            self._start(0, _EMPTY)
        else:
            self._start(_size(path) if before.size is None else before.size, before)

    def _start(self, stored: int, before: LogTotals) -> None:
        self._stored, self._before = stored, before
        self._crc32 = before.crc32  # of the stored head
        self._head, self._tail = bytearray(), bytearray()
        self._tail_bytes = max(0, min(2**20, self._max_bytes // 2, self._max_bytes - stored))
        self._lines, self._dropped_bytes, self._dropped_lines = before.lines, 0, 0
        self._recent, self._changed = "", False
        self.totals = before

    @property
    def size(self) -> int:
        return self._stored + len(self._head)

    @property
    def last_line(self) -> str:
        return (self._recent + self._terminal.screen[-2000:]).rstrip().rpartition("\n")[2]

    def write(self, text: str) -> None:
        self._keep(self._terminal.feed(text))
        if len(self._head) > _BLOCK_BYTES:
            self.flush()

    def end_line(self) -> None:
        if not (self._recent + self._terminal.screen or "\n").endswith("\n"):
            self.settle()
            self._keep("\n")

    def settle(self) -> None:
        """Nothing written so far will change."""
        self._keep(self._terminal.settle())

    def clear(self) -> None:
        self._terminal.settle()
        self._start(0, _EMPTY)
        self._changed = True

    def flush(self) -> None:
        if not self._changed:
            return
        marker = b""
        if self._dropped_bytes:
            gap = f"{self._dropped_bytes:,} bytes in {self._dropped_lines:,} lines"
            marker = f"\n[… {gap} were not kept: the log is at max_log_bytes …]\n".encode()
        rest = marker + self._tail + self._terminal.screen.encode()
        head, self._head = self._head, bytearray()  # a full disk must not fill the memory too
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            file.seek(self._stored)
            file.write(head + rest)
            file.truncate()
        self._stored, self._lines = self._stored + len(head), self._lines + head.count(b"\n")
        self._changed = False
        if self._crc32 is not None:
            self._crc32 = zlib.crc32(head, self._crc32)
        # Net of the marker, so that the file and what was dropped add up to the stream.
        self.totals = LogTotals(
            lines=self._lines + rest.count(b"\n"),
            dropped_bytes=self._before.dropped_bytes + self._dropped_bytes - len(marker),
            dropped_lines=self._before.dropped_lines + self._dropped_lines - marker.count(b"\n"),
            size=self._stored + len(rest),
            crc32=None if self._crc32 is None else zlib.crc32(rest, self._crc32),
        )

    def _keep(self, text: str) -> None:
        self._changed = True
        self._recent = (self._recent + text[-2000:])[-2000:]
        data = text.encode()
        if not self._tail and not self._dropped_bytes:
            cut = _character_at(data, max(0, self._max_bytes - self._tail_bytes - self.size))
            self._head += data[:cut]
            data = data[cut:]
        self._tail += data
        if self._dropped_bytes or len(self._tail) > self._tail_bytes:
            kept = max(0, self._tail_bytes - _MARKER_BYTES)
            cut = _character_at(self._tail, max(0, len(self._tail) - kept))
            self._dropped_bytes += cut
            self._dropped_lines += self._tail.count(b"\n", 0, cut)
            del self._tail[:cut]


def _character_at(data: bytes | bytearray, offset: int) -> int:
    """The first offset from this one that is not inside a character."""
    while offset < len(data) and data[offset] & 0xC0 == 0x80:
        offset += 1
    return offset


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


_NOTHING = LogTotals()


class Transcript:
    """A stream as the agent reads it: the log, with the text of displays in their places."""

    def __init__(
        self,
        folder: Path,
        record: RunRecord,
        stream: Stream,
        displays: bool = True,
        checked_size: int | None = None,
    ) -> None:
        """With `checked_size`, the file is known to have that many bytes, and reading fails if it
        loses them. Without, the file may still be changing, and is read as it is."""
        self._folder, self._stream = folder, stream
        self._run_id, self._is_checked = record.run_id, checked_size is not None
        self.totals = record.logs.get(stream, _NOTHING)
        self._parts: list[bytes | range] = []
        self._newlines = self.totals.lines
        stored, at = checked_size, 0
        if stored is None:
            stored = _size(self._path) if stream in record.logs else 0
        for output in record.outputs if displays and stream == "stdout" else []:
            if output.text:
                self._parts += [
                    range(at, at := max(at, min(output.at, stored))),
                    output.text.encode(),
                ]
                self._newlines += output.text.count("\n")
        self._parts.append(range(at, stored))
        self.size = sum(map(len, self._parts))

    @property
    def _path(self) -> Path:
        return self._folder / self._stream

    @property
    def lines(self) -> int:
        return self._newlines + (self.read(self.size - 1, 1) != b"\n") if self.size else 0

    def read(self, start: int, length: int) -> bytes:
        found = bytearray()
        for part in self._parts:
            piece = part[start : start + length - len(found)]
            start = max(0, start - len(part))
            if isinstance(piece, bytes):
                found += piece
            elif piece:
                found += self._read_file(piece)
        return bytes(found)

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
