"""Keeps the blobs within their quota, and removes those that nothing needs."""

import asyncio
import contextlib
import shutil
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path

from ..errors import StorageUnavailable, TooLarge
from ..inkernel.protocol import StoredPart
from ..record.checkpoints import CheckpointRecord, CheckpointTable
from ..record.file_changes import FileBlobs
from ..record.store import Store
from ..settings import ExecAgentSettings, GiB, MiB
from ..workers import HISTORY
from .blobs import BlobStore, Draft, digest_of, disk_bytes

MAX_AUTOMATIC_PER_SESSION = 200
_DEFAULT_QUOTA_BYTES = 10 * GiB
_DEFAULT_SHARE_OF_FREE_DISK = 10
# Checkpoints leave this much of the disk, or a tenth of it if that is less, to runs.
_SPARE_DISK_BYTES = 256 * MiB


def quota_bytes(settings: ExecAgentSettings, state_dir: Path) -> int:
    """`history_max_bytes`, or its default for the disk as it is now."""
    if settings.history_max_bytes is not None:
        return int(settings.history_max_bytes)
    existing = next(folder for folder in (state_dir, *state_dir.parents) if folder.exists())
    return min(
        _DEFAULT_QUOTA_BYTES, shutil.disk_usage(existing).free // _DEFAULT_SHARE_OF_FREE_DISK
    )


class History:
    """The blobs of all checkpoints and of file history. One stays while either needs it, or a
    lease holds it.

    Its methods block, apart from `lease`. Any thread may call them.
    """

    def __init__(self, store: Store, settings: ExecAgentSettings) -> None:
        self.table = CheckpointTable(store)
        self.file_blobs = FileBlobs(store)
        self.blobs = BlobStore(store.folder / "blobs")
        self.max_bytes = quota_bytes(settings, store.folder)
        self.max_file_bytes = self.max_bytes // 2
        """File history's share. Checkpoints never push it out: no code can make a file again."""
        self._lock = threading.RLock()
        self._hold_counts = Counter[str]()
        self._reserved_bytes = 0

    @contextlib.asynccontextmanager
    async def lease(self) -> AsyncIterator["Lease"]:
        lease = Lease(self)
        try:
            yield lease
        finally:
            await asyncio.shield(HISTORY.run(lease.end))

    def add(self, record: CheckpointRecord, parts: list[StoredPart]) -> None:
        """The caller's lease must hold its blobs."""
        with self._lock:
            self.table.add(record, parts)
            for checkpoint_id in self.table.surplus(record.session_id, MAX_AUTOMATIC_PER_SESSION):
                self.remove(checkpoint_id)

    def remove(self, checkpoint_id: str) -> None:
        with self._lock:
            self.remove_if_unused(self.table.remove(checkpoint_id))

    def give_up_file_content(self, digest: str) -> None:
        with self._lock:
            self.file_blobs.give_up(digest)
            self.remove_if_unused([digest])

    def remove_if_unused(self, digests: Iterable[str]) -> None:
        for digest in digests:
            with self._lock:
                is_needed = digest in self._hold_counts or self.file_blobs.is_needed(digest)
                if not is_needed and not self.table.is_needed(digest):
                    self.blobs.remove(digest)

    def sweep(self) -> None:
        """Remove the blobs of deleted sessions, and those of saves that a crash cut off."""
        needed = self.table.needed_blobs() | self.file_blobs.all()
        self.remove_if_unused(self.blobs.digests() - needed)

    def own_bytes(self, session_id: str) -> int:
        """What deleting the session would free."""
        return self.blobs.size_of(
            self.table.own_blobs(session_id) | self.file_blobs.own(session_id)
        )

    def hold(self, digest: str) -> None:
        with self._lock:
            self._hold_counts[digest] += 1

    def release(self, digests: set[str]) -> None:
        with self._lock:
            self._hold_counts -= Counter(digests)
        with contextlib.suppress(StorageUnavailable, OSError):  # the next sweep will do it
            self.remove_if_unused(digests)

    def reserve(self, size: int) -> None:
        """Make room for a draft to grow by this much, or raise."""
        with self._lock:
            free, total = self.blobs.disk_usage()
            if free - size < min(_SPARE_DISK_BYTES, total // 10):
                raise StorageUnavailable(
                    f"The disk is too full for a checkpoint: it has {free // MiB:,} MiB free.",
                    "Delete checkpoints, or the records of closed sessions.",
                )
            if not self._has_room_for(size):
                self._make_room_for(size)
            self._reserved_bytes += size

    def unreserve(self, size: int) -> None:
        with self._lock:
            self._reserved_bytes -= size

    def quota_error(self) -> TooLarge:
        return TooLarge(
            f"The checkpoint does not fit in history_max_bytes ({self.max_bytes:,}).",
            "Delete large variables. Named checkpoints stay until they are deleted: in Lab, with "
            "`jupyter exec-agent checkpoint delete`, or over REST.",
        )

    def _has_room_for(self, size: int) -> bool:
        return self.blobs.used_bytes + self._reserved_bytes + size <= self.max_bytes

    def _make_room_for(self, size: int) -> None:
        """It removes nothing if that would not be enough."""
        needed = self.table.blobs_that_stay() | self.file_blobs.all()
        staying = self.blobs.size_of(needed | set(self._hold_counts))
        if staying + self._reserved_bytes + size <= self.max_bytes:
            for checkpoint_id in self.table.in_order_of_removal():
                self.remove(checkpoint_id)
                if self._has_room_for(size):
                    return
        raise self.quota_error()


class Lease:
    """What one piece of work has of the history: blobs that must stay, and drafts. It blocks."""

    def __init__(self, history: History) -> None:
        self.blobs = history.blobs
        self._history = history
        self._held: set[str] = set()
        self._reserved_by_draft: dict[Draft, int] = {}

    def pin(self, digest: str) -> None:
        """Keep a blob from being removed."""
        if digest not in self._held:
            self._held.add(digest)
            self._history.hold(digest)

    def hold(self, digest: str) -> bool:
        """Like `pin`. Returns whether the blob is there, and intact."""
        self.pin(digest)
        return self.blobs.has(digest) and self.blobs.is_intact(digest)

    def put(self, data: bytes | bytearray, on_new: Callable[[int], None] = lambda _: None) -> str:
        """Store a small blob, unless it is there already. Returns its digest.

        `on_new` gets the size of a blob that is about to be written, and can raise to refuse it.
        """
        digest = digest_of(data)
        if not self.hold(digest):
            on_new(len(data))
            self._history.reserve(disk_bytes(len(data)))
            try:
                self.blobs.add_bytes(data, digest)
            finally:
                self._history.unreserve(disk_bytes(len(data)))
        return digest

    def new_draft(self, expected_bytes: int) -> Draft:
        draft = self.blobs.new_draft()
        self._reserved_by_draft[draft] = 0
        self._reserve(draft, expected_bytes)
        draft.allocate(expected_bytes)
        return draft

    def write(self, draft: Draft, block: bytes | bytearray) -> None:
        self._reserve(draft, draft.size + len(block))
        draft.write(block)

    def finish(self, draft: Draft) -> str:
        """Make the draft a blob, which this lease holds. Returns its digest."""
        digest = draft.finish()
        if not self.hold(digest):
            self.blobs.add(draft, digest)
        self.discard(draft)
        return digest

    def discard(self, draft: Draft) -> None:
        draft.discard()
        self._history.unreserve(self._reserved_by_draft.pop(draft))

    def end(self) -> None:
        for draft in list(self._reserved_by_draft):
            self.discard(draft)
        self._history.release(self._held)

    def _reserve(self, draft: Draft, size: int) -> None:
        if (more := disk_bytes(size) - self._reserved_by_draft[draft]) > 0:
            self._history.reserve(more)
            self._reserved_by_draft[draft] += more
