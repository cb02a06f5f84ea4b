"""Identifies a folder by its inode and birth time, which a rename does not change."""

import ctypes
import os
import struct
import sys
from pathlib import Path

from pydantic import BaseModel

# From statx(2). Python's own `stat` has no birth time on Linux.
_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_STRUCT_BYTES = 256
_STATX_BTIME_OFFSET = 80


class FolderIdentity(BaseModel, frozen=True):
    """What tells one folder from another. A rename keeps both fields, and no program can set them.

    The device number is left out, because it can change at a reboot or a new mount.
    """

    inode: int
    birth_time_ns: int | None
    """Tells apart folders that reuse an inode. None if the file system does not keep it."""


def identify(folder: Path) -> FolderIdentity | None:
    """The folder's identity, or None if it cannot be reached."""
    try:
        status = folder.stat()
    except OSError:
        return None
    if sys.platform == "linux":
        birth_time_ns = _linux_birth_time_ns(folder)
    else:
        birth_time_ns = int(getattr(status, "st_birthtime", 0) * 1e9)
    return FolderIdentity(
        inode=status.st_ino, birth_time_ns=birth_time_ns if birth_time_ns > 0 else None
    )


def _linux_birth_time_ns(folder: Path) -> int:
    """Returns 0 if it is not known."""
    statx = getattr(ctypes.CDLL(None), "statx", None)
    result = ctypes.create_string_buffer(_STATX_STRUCT_BYTES)
    if statx is None or statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, result) != 0:
        return 0
    (filled_fields,) = struct.unpack_from("I", result)
    if not filled_fields & _STATX_BTIME:
        return 0
    seconds, nanoseconds = struct.unpack_from("qI", result, _STATX_BTIME_OFFSET)
    return int(seconds * 10**9 + nanoseconds)
