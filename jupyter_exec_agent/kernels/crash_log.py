"""Recovers what a local kernel wrote just before it died. `inkernel.protocol` gives the format."""

import contextlib
import os
import weakref
from collections.abc import Mapping
from pathlib import Path

from ..inkernel.protocol import RING_BYTES, RING_COUNT_BYTES, RING_SLOT, STREAMS

_CONSOLE_TAIL_BYTES = 1500
_MAX_PIPE_BYTES = 2**20


class CrashLog:
    """Files in a kernel's private folder that the server holds open, so that they outlive it."""

    def __init__(self, folder: Path) -> None:
        with contextlib.ExitStack() as descriptors:

            def open_file(name: str, flags: int) -> int:
                descriptor = os.open(folder / name, flags, 0o600)
                descriptors.callback(os.close, descriptor)
                return descriptor

            self.console = open_file("console", os.O_RDWR | os.O_CREAT | os.O_APPEND)
            """The descriptor to give the process as its stdout and stderr."""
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
        offset = max(0, os.fstat(self.console).st_size - _CONSOLE_TAIL_BYTES)
        return os.pread(self.console, _CONSOLE_TAIL_BYTES, offset).decode(errors="replace").strip()

    def unsent(self, received_bytes: Mapping[str, int]) -> dict[str, str]:
        """Of a dead kernel: each stream's text after the bytes that were received."""
        texts = {}
        for index, stream in enumerate(STREAMS):
            data = self._read_ring(index, received_bytes.get(stream, 0))
            with contextlib.suppress(BlockingIOError):  # what the kernel had not read itself
                data += os.read(self._pipes[stream], _MAX_PIPE_BYTES)
            texts[stream] = data.decode(errors="replace")
        return texts

    def close(self) -> None:
        self._finalizer()

    def _read_ring(self, index: int, received_bytes: int) -> bytes:
        slot = os.pread(self._ring, RING_SLOT, index * RING_SLOT)
        written_bytes = int.from_bytes(slot[:RING_COUNT_BYTES], "little")
        unsent_bytes = min(written_bytes - received_bytes, RING_BYTES)
        if unsent_bytes <= 0:
            return b""
        ring = slot[RING_COUNT_BYTES:]
        write_position = written_bytes % RING_BYTES
        oldest_first = ring[write_position:] + ring[:write_position]
        return oldest_first[-unsent_bytes:]
