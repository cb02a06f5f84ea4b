"""The lock that keeps a second server out of a record."""

import errno
import sqlite3
import tempfile
from pathlib import Path

from ..errors import StorageUnavailable

_NO_LOCKING_ERRNOS = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL}
LOCAL_DISK_HINT = (
    "Set ExecAgentApp.state_dir to a folder on a local disk, or mount this one with locks "
    "(NFS needs its lock daemon, and Lustre the `flock` option)."
)


def acquire(folder: Path) -> sqlite3.Connection:
    """Lock the record in `folder`. Closing the connection unlocks it, and so does a crash."""
    connection = sqlite3.connect(folder / "lock", timeout=0, check_same_thread=False)
    try:
        connection.execute("PRAGMA journal_mode=OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        connection.close()
        # SQLite reports "no locks available" as a busy database, or as an I/O error.
        check_locking(folder)
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise StorageUnavailable(
            f"Another Jupyter server is using the record in {folder}.",
            "Call that server, stop it, or give this one its own ExecAgentApp.state_dir.",
        ) from None
    return connection


def check_locking(folder: Path) -> None:
    """Raise `StorageUnavailable` if the folder's file system does not support file locks."""
    # Windows has no fcntl, and the package must still import there to say that it is unsupported.
    import fcntl

    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            fcntl.lockf(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _NO_LOCKING_ERRNOS:
            raise StorageUnavailable(
                f"The file system of {folder} does not support file locks, which the record "
                f"needs: {error.strerror}.",
                LOCAL_DISK_HINT,
            ) from None
