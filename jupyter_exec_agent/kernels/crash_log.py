"""Recovers what a local kernel wrote and did not send. `inkernel.protocol` gives the format."""

import contextlib
import os
import weakref
from collections.abc import Mapping
from pathlib import Path

from ..inkernel.protocol import RING_BYTES, RING_COUNT_BYTES, RING_SLOT, STREAMS
from ..models import Stream
from ..outputs.bounds import head_and_tail

_CONSOLE_TAIL_BYTES = 1500
_MAX_PIPE_BYTES = 2**20
_MAX_CONSOLE_BYTES = 4 * 2**20


class CrashLog:
    """Files in a kernel's private folder that the server holds open, so that they outlive it."""

    def __init__(self, folder: Path) -> None:
        with contextlib.ExitStack() as descriptors:

            def open_file(name: str, flags: int) -> int:
                descriptor = os.open(folder / name, flags, 0o600)
                descriptors.callback(os.close, descriptor)
                return descriptor

            self.console: dict[Stream, int] = {
                stream: open_file(f"{stream}.console", os.O_RDWR | os.O_CREAT | os.O_APPEND)
                for stream in STREAMS
            }
            """The descriptors to give the process as its stdout and stderr."""
            self._console_taken = dict.fromkeys(STREAMS, 0)
            self._ring = open_file("ring", os.O_RDWR | os.O_CREAT)
            ring_file_bytes = RING_SLOT * len(STREAMS)
            os.ftruncate(self._ring, ring_file_bytes)
            # The kernel maps this file, so a print on a full disk would be a SIGBUS unless the
            # space is reserved. macOS has no call for that.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(self._ring, 0, ring_file_bytes)
            self._pipes = {}
            for stream in STREAMS:
                os.mkfifo(folder / stream)
                self._pipes[stream] = open_file(stream, os.O_RDONLY | os.O_NONBLOCK)
            # Nobody calls `close` after a launch that fails, or a restart that no session joins.
            self._finalizer = weakref.finalize(self, descriptors.pop_all().close)

    def console_text(self) -> str:
        """The end of what the process wrote to its own standard streams."""
        data = b""
        for descriptor in self.console.values():
            offset = max(0, os.fstat(descriptor).st_size - _CONSOLE_TAIL_BYTES)
            data += os.pread(descriptor, _CONSOLE_TAIL_BYTES, offset)
        return data[-_CONSOLE_TAIL_BYTES:].decode(errors="replace").strip()

    def take_console_text(self) -> dict[Stream, str]:
        """What the process wrote to its own standard streams since the last call."""
        return {stream: self._take_console(stream) for stream in STREAMS}

    def unsent(self, received_bytes: Mapping[str, int]) -> dict[Stream, str]:
        """Of a dead kernel: each stream's text after the bytes that were received."""
        texts: dict[Stream, str] = {}
        for index, stream in enumerate(self.console):
            data = self._read_ring(index, received_bytes.get(stream, 0))
            with contextlib.suppress(BlockingIOError):  # what the kernel had not read itself
                data += os.read(self._pipes[stream], _MAX_PIPE_BYTES)
            texts[stream] = data.decode(errors="replace")
        return texts

    def close(self) -> None:
        self._finalizer()

    def _take_console(self, stream: Stream) -> str:
        descriptor = self.console[stream]
        end = os.fstat(descriptor).st_size
        start = self._console_taken[stream]
        if start > end:  # a command truncated the file, as `> /dev/stdout` does
            start = 0
        self._console_taken[stream] = end
        text, _ = head_and_tail(
            lambda offset, length: os.pread(descriptor, length, start + offset),
            end - start,
            _MAX_CONSOLE_BYTES,
            lambda omitted, _: f"[… {omitted:,} bytes from child processes were not kept …]",
        )
        return text

    def _read_ring(self, index: int, received_bytes: int) -> bytes:
        slot = index * RING_SLOT
        written_bytes = int.from_bytes(os.pread(self._ring, RING_COUNT_BYTES, slot), "little")
        unsent_bytes = min(written_bytes - received_bytes, RING_BYTES)
        if unsent_bytes <= 0:
            return b""
        ring = os.pread(self._ring, RING_BYTES, slot + RING_COUNT_BYTES)
        write_position = written_bytes % RING_BYTES
        oldest_first = ring[write_position:] + ring[:write_position]
        return oldest_first[-unsent_bytes:]
