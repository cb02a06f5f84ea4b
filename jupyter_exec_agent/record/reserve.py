"""A file that holds disk space back, so that a full disk still lets the store take a write."""

import contextlib
import os
import shutil
from pathlib import Path

BYTES = 2 * 2**20
_STEP_BYTES = 2**17


class Reserve:
    def __init__(self, path: Path) -> None:
        self._path, self._size = path, 0
        with contextlib.suppress(OSError):
            self._size = path.stat().st_size

    def refill(self) -> None:
        if self._size >= BYTES:
            return
        with contextlib.suppress(OSError):
            if shutil.disk_usage(self._path.parent).free > 2 * BYTES:
                self._path.write_bytes(os.urandom(BYTES))  # zeros could be compressed away
                self._size = BYTES

    def spend(self, down_to: int) -> bool:
        """Give some of the space up. False if there is none to give."""
        if self._size - _STEP_BYTES < down_to:
            return False
        self._size -= _STEP_BYTES
        os.truncate(self._path, self._size)
        return True
