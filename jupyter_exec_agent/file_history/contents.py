"""Copies files' contents into the blobs, within file history's share of the quota. It blocks."""

import contextlib
import os
import stat
import time
from collections import deque
from typing import BinaryIO

from ..checkpoints.blobs import disk_bytes
from ..checkpoints.history import History, Lease
from ..errors import StorageUnavailable, TooLarge
from ..settings import GiB, MiB
from ..workers import check_cancelled
from ..workspace.descriptors import FILE_FLAGS, open_parent
from .listing import Entry, entry_of_file

# Source code is smaller than this, and must not be pushed out by data.
_SMALL_FILE_BYTES = MiB
_BLOCK_BYTES = 8 * MiB
_MAX_BYTES_AT_ONCE = GiB
_MAX_SECS_AT_ONCE = 30


class Copier:
    """Copies the files of one update of the index. Give it the smallest first."""

    def __init__(self, history: History, lease: Lease, max_file_bytes: int | None) -> None:
        """Without `max_file_bytes`, only the quota limits it."""
        self._history = history
        self._lease = lease
        self._max_file_bytes = max_file_bytes
        self._bytes_left = _MAX_BYTES_AT_ONCE
        self._deadline = time.monotonic() + _MAX_SECS_AT_ONCE
        self._is_full = False
        self._share = _Share(history)

    def copy(self, path: str, listed: Entry) -> Entry:
        """The entry with the digest of its content, or as it was if that cannot be kept."""
        if not self._may_copy(listed.version.size):
            return listed
        try:
            with open_parent(path) as (folder, name):
                descriptor = os.open(name, FILE_FLAGS, dir_fd=folder)
            with open(descriptor, "rb", buffering=0) as file:
                status = os.fstat(descriptor)
                if not stat.S_ISREG(status.st_mode) or not self._may_copy(status.st_size):
                    return listed
                digest = self._store(file, status.st_size)
        except (TooLarge, StorageUnavailable):
            self._is_full = True
            return listed
        except OSError:
            return listed
        entry = entry_of_file(status)
        return entry._replace(version=entry.version._replace(digest=digest))

    def _may_copy(self, size: int) -> bool:
        if self._is_full or self._max_file_bytes is None:
            return not self._is_full
        is_in_time = time.monotonic() < self._deadline
        return is_in_time and size <= min(self._max_file_bytes, self._bytes_left)

    def _store(self, file: BinaryIO, size: int) -> str:
        """At most `size` bytes, as the file may be growing."""
        self._bytes_left -= size
        if size <= _BLOCK_BYTES:
            return self._lease.put(file.read(size), self._share.make_room)
        self._share.make_room(size)
        draft = self._lease.new_draft(size)
        while block := file.read(min(_BLOCK_BYTES, size - draft.size)):
            check_cancelled()
            self._lease.write(draft, block)
        return self._lease.finish(draft)


class _Share:
    """Keeps file history within its part of the quota, by giving up other contents."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._added_bytes = 0
        self._room: int | None = None
        self._earlier_large: deque[str] = deque()
        self._last_resorts: deque[str] = deque()

    def make_room(self, size: int) -> None:
        """Raises `TooLarge` if there is none."""
        history, needed = self._history, disk_bytes(size)
        if self._room is None and history.blobs.used_bytes + needed <= history.max_file_bytes:
            self._added_bytes += needed  # counting our own blobs would take a query on every file
            return
        room = self._survey() if self._room is None else self._room
        queues = [self._earlier_large]
        if size <= _SMALL_FILE_BYTES:
            queues.append(self._last_resorts)
        elif needed > room + history.blobs.size_of(self._earlier_large):
            queues = []  # nothing is given up in vain
        for queue in queues:
            while needed > room and queue:
                room += self._give_up(queue.popleft())
        self._room = room - needed if needed <= room else room
        if needed > room:
            raise history.quota_error()

    def _survey(self) -> int:
        """Decides the order in which contents go, and returns the room that is left."""
        history = self._history
        present = history.file_blobs.of_present_files()
        earlier = [blob for blob in history.file_blobs.of_changes() if blob not in present]
        sizes = {blob: history.blobs.size_of([blob]) for blob in (*present, *earlier)}
        large = {blob for blob, size in sizes.items() if size > _SMALL_FILE_BYTES}
        self._earlier_large.extend(blob for blob in earlier if blob in large)
        self._last_resorts.extend(sorted(present & large, key=sizes.__getitem__, reverse=True))
        self._last_resorts.extend(blob for blob in earlier if blob not in large)
        return history.max_file_bytes - sum(sizes.values()) - self._added_bytes

    def _give_up(self, blob: str) -> int:
        size = self._history.blobs.size_of([blob])
        with contextlib.suppress(OSError):
            self._history.give_up_file_content(blob)
        return size
