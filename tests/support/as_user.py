"""`python as_user.py UID COMMAND...`: root runs a command as an ordinary user.

Python or this package may lie in a folder that only root can enter. In a private mount
namespace, such a folder is covered by an empty one, into which what is needed is bound again.
Nothing changes for any other process.
"""

import ctypes
import os
import stat
import sys
from pathlib import Path

CLONE_NEWNS, MS_BIND, MS_REC, MS_PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000
libc = ctypes.CDLL(None, use_errno=True)


def check(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount(source, target, kind, flags, options=None):
    check(libc.mount(source, os.fsencode(target), kind, ctypes.c_ulong(flags), options))


def closed_parents(path):
    """The folders above a path that other users cannot enter."""
    return [parent for parent in path.parents if not parent.stat().st_mode & stat.S_IXOTH]


def make_reachable(needed):
    check(libc.unshare(CLONE_NEWNS))
    mount(None, "/", None, MS_REC | MS_PRIVATE)
    descriptors = {path: os.open(path, os.O_PATH) for path in sorted(needed)}
    for closed in {closed_parents(path)[-1] for path in needed}:
        mount(b"tmpfs", closed, b"tmpfs", 0, b"mode=755")
    for path, descriptor in descriptors.items():
        path.mkdir(parents=True, exist_ok=True)
        mount(f"/proc/self/fd/{descriptor}".encode(), path, None, MS_BIND | MS_REC)


if __name__ == "__main__":
    os.umask(0o022)
    needed = {Path(p).resolve() for p in (sys.prefix, sys.base_prefix, Path(__file__).parents[2])}
    if unreachable := [path for path in needed if closed_parents(path)]:
        make_reachable(unreachable)
    uid = int(sys.argv[1])
    os.setgroups([])
    os.setgid(uid)
    os.setuid(uid)
    os.execv(sys.argv[2], sys.argv[2:])
