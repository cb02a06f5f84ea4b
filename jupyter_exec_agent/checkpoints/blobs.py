"""Files that are named by the hash of their content. Everything here blocks."""

import contextlib
import mmap
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from blake3 import blake3

from ..workers import check_cancelled

_DRAFT_SUFFIX = ".draft"
_READ_BYTES = 2**20
_DISK_BLOCK_BYTES = 4096
_HASH_STEP_BYTES = 2**23


def digest_of(data: bytes | bytearray) -> str:
    """BLAKE3, because SHA-256 takes over twice as long as writing the data does."""
    return blake3(data).hexdigest()


def disk_bytes(size: int) -> int:
    return -(-size // _DISK_BLOCK_BYTES) * _DISK_BLOCK_BYTES


class Draft:
    """A blob that is being written. Another thread follows, and hashes what is in the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self._file = path.open("x+b")
        self._hash = blake3()
        self._hasher = ThreadPoolExecutor(1, "exec-agent-hash")
        self._hashings: list[Future[None]] = []

    def allocate(self, size: int) -> None:
        """Writing to a file that has its disk blocks already is a good deal faster."""
        if size > _HASH_STEP_BYTES and sys.platform == "linux":
            with contextlib.suppress(OSError):  # writing reports a full disk
                os.posix_fallocate(self._file.fileno(), 0, size)

    def write(self, block: bytes | bytearray) -> None:
        self._file.write(block)
        self.size += len(block)
        start = len(self._hashings) * _HASH_STEP_BYTES
        if self.size - start >= _HASH_STEP_BYTES:
            self._file.flush()
            self._hashings.append(self._hasher.submit(self._hash_range, start, _HASH_STEP_BYTES))

    def finish(self) -> str:
        """Returns the digest."""
        self._file.truncate()
        for hashing in self._hashings:
            hashing.result()
        start = len(self._hashings) * _HASH_STEP_BYTES
        if self.size > start:
            self._hash_range(start, self.size - start)
        self._file.close()
        return self._hash.hexdigest()

    def discard(self) -> None:
        self._hasher.shutdown(cancel_futures=True)
        with contextlib.suppress(OSError):  # on a full disk, flushing fails again
            self._file.close()
        self.path.unlink(missing_ok=True)

    def _hash_range(self, start: int, length: int) -> None:
        with mmap.mmap(self._file.fileno(), length, access=mmap.ACCESS_READ, offset=start) as data:
            self._hash.update(memoryview(data))


class BlobStore:
    """A folder of read-only blobs. Any thread may call it.

    A blob is hashed when it is written, and again before it is used if its inode has changed or
    the server has restarted. So nothing needs to be synced to the disk for a restore to be right.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._sizes: dict[str, int] = {}
        self._checked_stamps: dict[str, tuple[int, ...]] = {}
        with contextlib.suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.endswith(_DRAFT_SUFFIX):  # a crash left it
                    os.unlink(entry)
                elif entry.is_file():
                    self._sizes[entry.name] = disk_bytes(entry.stat().st_size)
        self.used_bytes = sum(self._sizes.values())

    def digests(self) -> set[str]:
        with self._lock:
            return set(self._sizes)

    def has(self, digest: str) -> bool:
        return digest in self._sizes

    def size_of(self, digests: Iterable[str]) -> int:
        return sum(self._sizes.get(digest, 0) for digest in digests)

    def disk_usage(self) -> tuple[int, int]:
        """The free and the total bytes of the disk."""
        self._folder.mkdir(parents=False, exist_ok=True)
        usage = shutil.disk_usage(self._folder)
        return usage.free, usage.total

    def new_draft(self) -> Draft:
        self._folder.mkdir(parents=False, exist_ok=True)
        return Draft(self._draft_path())

    def add(self, draft: Draft, digest: str) -> None:
        """It replaces any blob of that name, which the caller has found to be damaged."""
        self._adopt(draft.path, draft.size, digest)

    def add_bytes(self, data: bytes | bytearray, digest: str) -> None:
        """Like `add`, and several times as fast for a small blob."""
        path = self._draft_path()
        try:
            path.write_bytes(data)
            self._adopt(path, len(data), digest)
        except OSError:
            path.unlink(missing_ok=True)
            raise

    def remove(self, digest: str) -> None:
        with self._lock:
            self.used_bytes -= self._sizes.pop(digest, 0)
            self._checked_stamps.pop(digest, None)
        (self._folder / digest).unlink(missing_ok=True)

    def open(self, digest: str) -> BinaryIO:
        return (self._folder / digest).open("rb")

    def is_intact(self, digest: str) -> bool:
        try:
            with self._lock:
                stamp = self._stamp(digest)
                if stamp == self._checked_stamps.get(digest):
                    return True
            content_hash = blake3()
            with self.open(digest) as file:
                while block := file.read(_READ_BYTES):
                    check_cancelled()
                    content_hash.update(block)
        except OSError:
            return False
        if content_hash.hexdigest() != digest:
            return False
        with self._lock:
            self._checked_stamps[digest] = stamp
        return True

    def lend(self, digests: Iterable[str], folder: Path) -> None:
        """Link the blobs into a folder that a kernel can read."""
        for digest in digests:
            with self._changing_links(digest), contextlib.suppress(FileExistsError):
                os.link(self._folder / digest, folder / digest)

    def take_back(self, digests: Iterable[str], folder: Path) -> None:
        for digest in digests:
            with contextlib.suppress(OSError), self._changing_links(digest):
                os.unlink(folder / digest)

    def _draft_path(self) -> Path:
        return self._folder / f"{secrets.token_hex(8)}{_DRAFT_SUFFIX}"

    def _adopt(self, path: Path, size: int, digest: str) -> None:
        path.chmod(0o400)
        with self._lock:
            path.replace(self._folder / digest)
            self.used_bytes += disk_bytes(size) - self._sizes.get(digest, 0)
            self._sizes[digest] = disk_bytes(size)
            self._checked_stamps[digest] = self._stamp(digest)

    @contextlib.contextmanager
    def _changing_links(self, digest: str) -> Iterator[None]:
        """That changes the inode's time too, and must not make the blob suspect."""
        with self._lock:
            was_checked = self._stamp(digest) == self._checked_stamps.get(digest)
            yield
            if was_checked:
                self._checked_stamps[digest] = self._stamp(digest)

    def _stamp(self, digest: str) -> tuple[int, ...]:
        """No program can set the time of an inode's last change."""
        status = os.stat(self._folder / digest)
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
