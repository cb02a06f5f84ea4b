"""Tells a folder from every other, whatever it is renamed to."""

import ctypes
import os
import struct
import sys
from pathlib import Path

from pydantic import BaseModel

# From statx(2). Python's own `stat` has no birth time on Linux.
_AT_FDCWD, _STATX_BTIME, _STATX_BYTES, _BTIME_OFFSET = -100, 0x800, 256, 80


class FolderIdentity(BaseModel, frozen=True):
    """A rename keeps both fields, and no program can set either.

    The device number is left out, because it can change at a reboot or a new mount.
    """

    inode: int
    birth_time_ns: int | None
    """It tells apart folders that get the same inode in turn. Not every file system has it."""


def identify(folder: Path) -> FolderIdentity | None:
    try:
        found = folder.stat()
    except OSError:
        return None
    if sys.platform == "linux":
        birth_time_ns = _linux_birth_time_ns(folder)
    else:
        birth_time_ns = int(getattr(found, "st_birthtime", 0) * 1e9)
    return FolderIdentity(
        inode=found.st_ino, birth_time_ns=birth_time_ns if birth_time_ns > 0 else None
    )


def _linux_birth_time_ns(folder: Path) -> int:
    statx = getattr(ctypes.CDLL(None), "statx", None)
    result = ctypes.create_string_buffer(_STATX_BYTES)
    if statx is None or statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, result):
        return 0
    (fields,) = struct.unpack_from("I", result)
    seconds, nanoseconds = struct.unpack_from("qI", result, _BTIME_OFFSET)
    return int(seconds * 10**9 + nanoseconds) if fields & _STATX_BTIME else 0
