"""Lists what is on the disk, without reading any file or following any symlink. It blocks."""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from ..record.file_changes import FileVersion
from ..workers import cancellable
from ..workspace.descriptors import FILE_FLAGS, FOLDER_FLAGS, open_parent, opened
from .area import Exclusions
from .watcher import Watcher

MAX_ENTRIES = 100_000
"""A folder with more than this beneath it is not tracked."""
_MAX_DEPTH = 100
_MAX_SECS = 30
# A second write within the resolution of a file system's clock could leave the times unchanged.
_CLOCK_RESOLUTION_NS = 2 * 10**9
GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
"""The errors for a path that has nothing at it, or that leads through a symlink."""


class Entry(NamedTuple):
    """A version without its digest, and the stamp for its row in the index."""

    version: FileVersion
    stamp: str


@dataclass
class Listing:
    """What was found at some paths, and beneath them."""

    entries: dict[str, Entry] = field(default_factory=dict)
    unknown: set[str] = field(default_factory=set)
    """Paths beneath which nothing is known, as they are unreadable or too large."""
    too_large: set[str] = field(default_factory=set)
    unwatched: set[str] = field(default_factory=set)
    """Paths whose changes will not be reported."""


class Lister:
    """Makes one `Listing`. It watches each folder before it lists it, so no change is missed."""

    def __init__(
        self,
        watcher: Watcher,
        exclusions: Exclusions,
        roots: Collection[str] = (),
        too_large: Collection[str] = (),
    ) -> None:
        """`roots` are tracked although their folders are not. `too_large` are not tried again."""
        self.listing = Listing()
        self._watcher = watcher
        self._exclusions = exclusions
        self._roots = roots
        self._too_large = too_large
        self._deadline = time.monotonic() + _MAX_SECS

    def add(self, path: str, *, deep: bool) -> None:
        is_watched = False
        try:
            with open_parent(path) as (folder, name):
                if path in self._roots:
                    with contextlib.suppress(OSError), opened(name, FILE_FLAGS, folder) as root:
                        is_watched = self._watcher.watch(root, path)
                self.listing.entries |= self._entries_at(folder, name, path, 0 if deep else None)
        except OSError as error:
            if error.errno not in GONE:
                self.listing.unknown.add(path)
        if path in self._roots and not is_watched:
            self.listing.unwatched.add(path)

    def _entries_at(self, folder: int, name: str, path: str, depth: int | None) -> dict[str, Entry]:
        status = os.lstat(name, dir_fd=folder)
        if stat.S_ISREG(status.st_mode):
            return {path: entry_of_file(status)}
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(name, dir_fd=folder)
            return {path: Entry(FileVersion("symlink", target=target), ascii(target))}
        if not stat.S_ISDIR(status.st_mode):
            return {}
        beneath = {} if depth is None else self._list(folder, name, path, depth)
        if beneath is None:
            self.listing.unknown.add(path)
        mode, is_listed = stat.S_IMODE(status.st_mode), beneath is not None
        version = FileVersion("folder", mode, inode=status.st_ino, is_listed=is_listed)
        return {path: Entry(version, f"{status.st_ino} {mode} {is_listed}"), **(beneath or {})}

    def _list(self, parent: int, name: str, path: str, depth: int) -> dict[str, Entry] | None:
        if path in self._too_large or depth > _MAX_DEPTH:
            return None
        found: dict[str, Entry] = {}
        try:
            with opened(name, FOLDER_FLAGS, parent) as folder:
                if not self._watcher.watch(folder, path):
                    self.listing.unwatched.add(path)
                for child in cancellable(os.listdir(folder)):
                    if len(found) >= MAX_ENTRIES or time.monotonic() > self._deadline:
                        self.listing.too_large.add(path)
                        return None
                    if not self._exclusions.has_entry(path, child):
                        with contextlib.suppress(FileNotFoundError):
                            found |= self._entries_at(folder, child, f"{path}/{child}", depth + 1)
        except OSError:
            return None
        return found


def entry_of_file(status: os.stat_result) -> Entry:
    mode = stat.S_IMODE(status.st_mode)
    version = FileVersion("file", mode, status.st_size, status.st_mtime_ns, status.st_ino)
    if abs(time.time_ns() - status.st_ctime_ns) < _CLOCK_RESOLUTION_NS:
        return Entry(version, "")
    # No program can set the time of an inode's last change.
    return Entry(version, f"{status.st_ino} {status.st_size} {status.st_ctime_ns}")
