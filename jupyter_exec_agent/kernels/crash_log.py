"""What a local kernel wrote last. The server holds these open, so they outlive the kernel."""

import contextlib
import os
import weakref
from collections.abc import Mapping
from pathlib import Path

from ..inkernel import RING_BYTES, RING_SLOT, STREAMS


class CrashLog:
    def __init__(self, folder: Path) -> None:
        self.folder, self._pipes = folder, {}
        with contextlib.ExitStack() as opened:

            def hold(name: str, flags: int) -> int:
                opened.callback(os.close, descriptor := os.open(folder / name, flags, 0o600))
                return descriptor

            self.console = hold("console", os.O_RDWR | os.O_CREAT | os.O_APPEND)
            self._ring = hold("ring", os.O_RDWR | os.O_CREAT)
            os.ftruncate(self._ring, RING_SLOT * len(STREAMS))
            if hasattr(os, "posix_fallocate"):  # else a print on a full disk would be a SIGBUS
                os.posix_fallocate(self._ring, 0, RING_SLOT * len(STREAMS))
            for name in STREAMS:
                os.mkfifo(folder / name)
                self._pipes[name] = hold(name, os.O_RDONLY | os.O_NONBLOCK)
            # Also for a launch that fails, or a restart that nobody joins.
            self._release = weakref.finalize(self, opened.pop_all().close)

    def console_text(self) -> str:
        """The end of what the process wrote to its own standard streams."""
        start = max(0, os.fstat(self.console).st_size - 1500)
        return os.pread(self.console, 1500, start).decode(errors="replace").strip()

    def unsent(self, received: Mapping[str, int]) -> dict[str, str]:
        """Each stream's text after the bytes that were received. For a kernel that is dead."""
        found = {}
        for index, name in enumerate(STREAMS):
            slot = os.pread(self._ring, RING_SLOT, index * RING_SLOT)
            written, ring = int.from_bytes(slot[:8], "little"), slot[8:]
            missing, end = min(written - received.get(name, 0), RING_BYTES), written % RING_BYTES
            data = (ring[end:] + ring[:end])[-missing:] if missing > 0 else b""
            with contextlib.suppress(BlockingIOError):
                data += os.read(self._pipes[name], 2**20)
            found[name] = data.decode(errors="replace")
        return found

    def close(self) -> None:
        self._release()
