"""A file that holds disk space in reserve, so that the store can still commit on a full disk."""

import contextlib
import os
import shutil
from pathlib import Path

RESERVE_BYTES = 2 * 2**20
_RELEASE_BYTES = 2**17


class DiskReserve:
    """A file of random bytes, which is truncated step by step when the disk is full."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._size = 0
        with contextlib.suppress(OSError):
            self._size = path.stat().st_size

    def refill(self) -> None:
        """Grow the file back to its full size, if the disk has room to spare."""
        if self._size >= RESERVE_BYTES:
            return
        with contextlib.suppress(OSError):
            if shutil.disk_usage(self._path.parent).free > 2 * RESERVE_BYTES:
                # A file system could compress zeros, and then they would reserve nothing.
                self._path.write_bytes(os.urandom(RESERVE_BYTES))
                self._size = RESERVE_BYTES

    def release(self, keep_bytes: int) -> bool:
        """Free one step of space. Returns False if that would leave less than `keep_bytes`."""
        if self._size - _RELEASE_BYTES < keep_bytes:
            return False
        self._size -= _RELEASE_BYTES
        os.truncate(self._path, self._size)
        return True
