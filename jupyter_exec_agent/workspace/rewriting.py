"""Gives a file new content so that a crash leaves it with the old or the new. It blocks."""

import contextlib
import ctypes
import errno
import os
import shutil
import stat
import sys
from typing import BinaryIO

from .descriptors import FILE_FLAGS

_RENAME_EXCHANGE = 2
_NS_PER_SEC = 10**9


def rewrite(
    folder: int, name: str, draft: str, content: BinaryIO, mode: int | None, *, keep_inode: bool
) -> None:
    """`draft` is a free name in the same folder. Without `mode`, a file keeps its own.

    A sandbox's rule for a single file is bound to its inode. With `keep_inode`, kernels that are
    running can still open the file afterwards.
    """
    old = _status_of_file(folder, name)
    if mode is None and old:
        mode = stat.S_IMODE(old.st_mode)
    # Writing through one of several hard links would change the other files too.
    keep_inode = keep_inode and old is not None and old.st_nlink == 1
    keep_inode = keep_inode and os.access(name, os.W_OK, dir_fd=folder)
    if keep_inode and not os.access(".", os.W_OK, dir_fd=folder):
        _write(folder, name, 0, content, mode, old)
        return
    try:
        _write(folder, draft, os.O_CREAT | os.O_EXCL, content, mode, old)
        if not keep_inode:
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        elif _exchange(folder, draft, name):
            # The name has the new content while the old inode, under the draft's, is written.
            _write(folder, draft, 0, content, mode, old)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        else:
            _write(folder, name, 0, content, mode, old)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)


def _status_of_file(folder: int, name: str) -> os.stat_result | None:
    with contextlib.suppress(FileNotFoundError):
        status = os.lstat(name, dir_fd=folder)
        return status if stat.S_ISREG(status.st_mode) else None
    return None


def _write(
    folder: int,
    name: str,
    flags: int,
    content: BinaryIO,
    mode: int | None,
    old: os.stat_result | None,
) -> None:
    # Until it has its own mode, a draft of a private file must not be open to others.
    first_mode = 0o666 if mode is None else 0o600
    descriptor = os.open(name, flags | FILE_FLAGS | os.O_WRONLY, first_mode, dir_fd=folder)
    with open(descriptor, "wb") as file:
        content.seek(0)
        shutil.copyfileobj(content, file)
        file.truncate()
        if old and flags & os.O_CREAT:
            with contextlib.suppress(OSError):  # only root can give a file away
                os.fchown(descriptor, old.st_uid, old.st_gid)
        if mode is not None and mode != stat.S_IMODE(os.fstat(descriptor).st_mode):
            os.fchmod(descriptor, mode)
        if old:
            _outdate_bytecode(descriptor, old)
            os.fsync(descriptor)  # or a power cut could leave neither content


def _outdate_bytecode(descriptor: int, old: os.stat_result) -> None:
    """Python trusts its bytecode while a file has the same size, and a time in the same second."""
    new = os.fstat(descriptor)
    next_second_ns = (old.st_mtime_ns // _NS_PER_SEC + 1) * _NS_PER_SEC
    if new.st_size == old.st_size and 0 < next_second_ns - new.st_mtime_ns < 10 * _NS_PER_SEC:
        with contextlib.suppress(PermissionError):
            os.utime(descriptor, ns=(new.st_atime_ns, next_second_ns))


def _exchange(folder: int, one: str, other: str) -> bool:
    """Swap two names at once. False where the system cannot, as on NFS."""
    renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if sys.platform != "linux" or renameat2 is None:
        return False
    if renameat2(folder, os.fsencode(one), folder, os.fsencode(other), _RENAME_EXCHANGE) == 0:
        return True
    code = ctypes.get_errno()
    # A file that is a mount point here, as in a container, is busy.
    if code in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, errno.EBUSY, errno.EXDEV):
        return False
    raise OSError(code, os.strerror(code))
