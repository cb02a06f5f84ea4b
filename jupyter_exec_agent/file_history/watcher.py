"""Learns from inotify which paths may have changed.

Linux queues an event before the call that caused it returns. So one read at the end of a run gets
all of that run's events, with no thread and no waiting. Libraries that deliver events from a
thread cannot tell when they have delivered all.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import psutil

from .area import Area, Exclusions

if sys.platform == "linux":
    from inotify_simple import INotify, flags

    _MASK = (
        (flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO)
        | (flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB)
        | (flags.DELETE_SELF | flags.MOVE_SELF | flags.EXCL_UNLINK)
    )

# These file systems report no change that another machine makes.
_SHARED_FILE_SYSTEMS = (
    *("nfs", "cifs", "smb", "fuse", "9p", "virtiofs", "vboxsf", "afs", "ceph"),
    *("lustre", "gpfs", "beegfs", "gfs", "ocfs", "panfs", "wekafs"),
)


class Watcher:
    """One inotify instance. Where there is none, it watches nothing, and the caller scans."""

    def __init__(self, exclusions: Exclusions, *, is_enabled: bool) -> None:
        self._exclusions = exclusions
        self._lock = threading.Lock()
        self._paths_by_watch: dict[int, str] = {}
        self._is_shared_by_device: dict[int, bool] = {}
        self._is_enabled = is_enabled and sys.platform == "linux"
        self._inotify: Any = None

    def watch(self, descriptor: int, path: str) -> bool:
        """Watch an open file or folder. False if changes to it will not be reported."""
        if not self._is_enabled or self._is_shared(os.fstat(descriptor).st_dev, path):
            return False
        try:
            with self._lock:
                self._inotify = self._inotify or INotify()
                # By its descriptor, since code could turn a part of the path into a symlink.
                watch = self._inotify.add_watch(f"/proc/self/fd/{descriptor}", _MASK)
                self._paths_by_watch[watch] = path
        except OSError:  # as at fs.inotify.max_user_watches or max_user_instances
            return False
        return True

    def read(self) -> set[str] | None:
        """The paths that were reported since the last call. None if the queue has overflowed."""
        events = self._inotify.read(timeout=0) if self._inotify else []
        paths = set()
        has_overflowed = False
        with self._lock:
            for watch, mask, _, name in events:
                has_overflowed = has_overflowed or bool(mask & flags.Q_OVERFLOW)
                watched = self._paths_by_watch.get(watch)
                if watched and not name:
                    paths.add(watched)
                elif watched and not self._exclusions.has_entry(watched, name):
                    paths.add(f"{watched}/{name}")
                if mask & flags.IGNORED:
                    self._paths_by_watch.pop(watch, None)
        return None if has_overflowed else paths

    def stop_watching(self, is_unwanted: Callable[[str], bool]) -> None:
        for watch, path in self._paths_by_watch.copy().items():
            if is_unwanted(path):
                with self._lock, contextlib.suppress(OSError):  # it may just have been deleted
                    self._paths_by_watch.pop(watch, None)
                    self._inotify.rm_watch(watch)

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
        self._inotify, self._is_enabled = None, False

    def _is_shared(self, device: int, path: str) -> bool:
        if device not in self._is_shared_by_device:
            self._is_shared_by_device[device] = file_system_of(path).startswith(
                _SHARED_FILE_SYSTEMS
            )
        return self._is_shared_by_device[device]


def file_system_of(path: str) -> str:
    """Its type, such as `ext4` or `nfs4`."""
    types = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    holders = [mount for mount in types if mount == "/" or path in Area([mount])]
    return str(types[max(holders, key=len)]) if holders else ""
