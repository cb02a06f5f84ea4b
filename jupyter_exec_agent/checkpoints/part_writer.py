"""Stores a checkpoint's parts. One that is nearly an earlier one costs only the blocks that differ.

It stays one file with a few patches, and not a list of blocks, so that a restore can map it.
"""

import contextlib
import os
import zlib
from collections.abc import Iterable

from ..inkernel.protocol import BLOCK_BYTES, PartHeader, StoredPart
from ..workers import check_cancelled
from .blobs import Draft
from .history import Lease

# Patched pages are not shared between forks, so past this share a part is stored whole.
_MAX_PATCHED_SHARE = 1 / 16


class KnownParts:
    """The earlier parts that a new one may repeat."""

    def __init__(self, parts: Iterable[StoredPart]) -> None:
        self._by_label: dict[str, StoredPart] = {}
        self._by_start: dict[tuple[int, int | None], StoredPart] = {}
        for part in parts:
            self.add(part)

    def add(self, part: StoredPart) -> None:
        if part["size"] > BLOCK_BYTES:
            self._by_label[part["label"]] = part
            for size in (part["size"], None):
                self._by_start[part["first_crc32"], size] = part

    def most_like(self, header: PartHeader, first_crc32: int) -> StoredPart | None:
        """One that begins the same, or else the one that the same variable had."""
        labelled = self._by_label.get(header["label"])
        if labelled and header["size"] not in (None, labelled["size"]):
            labelled = None
        if labelled and labelled["first_crc32"] == first_crc32:
            return labelled
        return self._by_start.get((first_crc32, header["size"])) or labelled


class PartWriter:
    """Takes the blocks of one part, in order. It blocks, and must be closed."""

    def __init__(self, number: int, header: PartHeader, lease: Lease, known: KnownParts) -> None:
        self._header = header
        self._lease = lease
        self._known = known
        self._part = StoredPart(
            number=number, label=header["label"], size=0, first_crc32=0, blob="", patches=[]
        )
        self._draft: Draft | None = None
        self._base: StoredPart | None = None
        self._base_descriptor = -1
        self._files = contextlib.ExitStack()

    def write(self, block: bytes | bytearray) -> None:
        part = self._part
        if not part["size"]:
            part["first_crc32"] = zlib.crc32(block)
            if len(block) == self._header["size"]:
                part["blob"] = self._lease.put(block)
            else:
                self._choose_base()
        if not part["blob"] and not (self._base and self._patch(self._base, block)):
            self._lease.write(self._draft or self._start_draft(), block)
        part["size"] += len(block)

    def finish(self) -> StoredPart:
        part, base = self._part, self._base
        if base and base["size"] == part["size"] and self._lease.hold(base["blob"]):
            part["blob"] = base["blob"]
            part["first_crc32"] = base["first_crc32"]
        elif not part["blob"]:
            part["blob"] = self._lease.finish(self._draft or self._start_draft())
        self._draft = None
        self._known.add(part)
        self.close()
        return part

    def close(self) -> None:
        self._files.close()
        if self._draft:
            self._lease.discard(self._draft)
            self._draft = None

    def _choose_base(self) -> None:
        """It is not held yet: if the part is unlike it, it may have to make room."""
        if base := self._known.most_like(self._header, self._part["first_crc32"]):
            with contextlib.suppress(OSError):  # it has been removed
                file = self._files.enter_context(self._lease.blobs.open(base["blob"]))
                self._base_descriptor = file.fileno()
                self._base = base

    def _patch(self, base: StoredPart, block: bytes | bytearray) -> bool:
        """Returns False if the part has turned out to be too unlike its base."""
        offset, patches = self._part["size"], self._part["patches"]
        if os.pread(self._base_descriptor, len(block), offset) == block:
            return True
        max_patches = max(1, base["size"] * _MAX_PATCHED_SHARE / BLOCK_BYTES)
        if len(patches) + 1 > max_patches or offset + len(block) > base["size"]:
            return False
        patches.append((offset, self._lease.put(block)))
        return True

    def _start_draft(self) -> Draft:
        """It begins with the blocks that have come so far, from the base and its patches."""
        part = self._part
        self._draft = draft = self._lease.new_draft(self._header["size"] or 0)
        patches = dict(part["patches"])
        for offset in range(0, part["size"], BLOCK_BYTES):
            check_cancelled()
            if offset in patches:
                with self._lease.blobs.open(patches[offset]) as file:
                    block = file.read()
            else:
                length = min(BLOCK_BYTES, part["size"] - offset)
                block = os.pread(self._base_descriptor, length, offset)
            self._lease.write(draft, block)
        self._files.close()
        self._base = None
        part["patches"] = []
        return draft
