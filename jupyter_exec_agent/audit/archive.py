"""A session as a zip: the notebook, audit lines, logs and attachments, and their signed hashes."""

import contextlib
import hashlib
import io
import time
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from ..errors import ExecAgentError
from ..record import ipynb, seals
from ..record.logs import Transcript
from ..record.signing import SigningKey
from ..sandbox.folder import Folder
from .lines import audit_lines
from .views import Snapshot

SUMS, LINES, MISSING = "SHA256SUMS", "audit.jsonl", "MISSING.txt"


def attachment_name(path: str) -> str:
    """Its place in a zip, given its place in the workspace."""
    return f"attachments/{path.split('/', 2)[-1]}"


class _Spout(io.RawIOBase):
    """Holds what the zip has written until it is sent."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: Any) -> int:
        self._held += data
        return len(data)

    def take(self) -> bytes:
        taken, self._held = bytes(self._held), bytearray()
        return taken


def archive(
    snapshot: Snapshot, view: ipynb.View, key: SigningKey, workspace: Folder
) -> Iterator[bytes]:
    spout, sums = _Spout(), []
    with zipfile.ZipFile(spout, "w") as zipped:
        for name, blocks in _members(snapshot, view, key, workspace):
            hashed = hashlib.sha256()
            with zipped.open(_entry(name), "w", force_zip64=True) as member:
                for block in blocks:
                    hashed.update(block)
                    member.write(block)
                    yield spout.take()
            sums.append(f"{hashed.hexdigest()}  {name}\n".encode())
        sealed = seals.with_seal(key, snapshot.session.session_id, sums)
        zipped.writestr(_entry(SUMS), b"".join(sealed))
    yield spout.take()


def _members(
    snapshot: Snapshot, view: ipynb.View, key: SigningKey, workspace: Folder
) -> Iterator[tuple[str, Iterator[bytes]]]:
    store, session, missing = snapshot.store, snapshot.session, []
    yield session.notebook_name, ipynb.document(key, session, view, snapshot.cells(view))
    yield LINES, audit_lines(store, key, session, snapshot.runs)
    for record in snapshot.runs:
        folder = store.files_of(session.session_id, record.run_id)
        for stream in ("stdout", "stderr"):
            log = Transcript(folder, record, stream)
            if log.size:
                yield f"logs/{record.run_id}.{stream}.txt", log.blocks()
        for path in dict.fromkeys(attachment.path for attachment in record.attachments):
            with contextlib.ExitStack() as opened:
                try:
                    file = opened.enter_context(workspace.open(path))
                except ExecAgentError:
                    missing.append(f"{path}\n".encode())
                    continue
                yield attachment_name(path), blocks_of(file)
    if missing:
        yield MISSING, iter([b"These attachments were no longer in the workspace:\n", *missing])


def blocks_of(file: BinaryIO) -> Iterator[bytes]:
    while block := file.read(2**18):
        yield block


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name, time.gmtime()[:6])
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
    return entry
