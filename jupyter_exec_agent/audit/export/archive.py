"""Exports a session as a zip: the notebook, audit lines, logs, attachments and signed hashes."""

import contextlib
import hashlib
import io
import itertools
import stat
import time
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from ...errors import ExecAgentError
from ...record.ipynb import View, encode_notebook
from ...record.seals import seal_text
from ...record.signing import SigningKey
from ...workspace.folder import Folder
from .. import zip_layout
from .jsonl import render_audit_lines
from .snapshot import Snapshot
from .views import view_cells

_BLOCK_BYTES = 2**18
# A zip keeps a member's Unix mode in the upper half of its external attributes.
_FILE_ATTRIBUTES = (stat.S_IFREG | 0o644) << 16


class _WriteBuffer(io.RawIOBase):
    """An unseekable file that holds what `ZipFile` writes, so that the zip can be streamed."""

    def __init__(self) -> None:
        self._data = bytearray()

    def write(self, data: Any) -> int:
        self._data += data
        return len(data)

    def drain(self) -> bytes:
        data = bytes(self._data)
        self._data.clear()
        return data


def render_zip(
    snapshot: Snapshot, view: View, key: SigningKey, workspace: Folder
) -> Iterator[bytes]:
    buffer = _WriteBuffer()
    sums_lines = []
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, blocks in _members(snapshot, view, key, workspace):
            member_hash = hashlib.sha256()
            with archive.open(_zip_info(name), "w", force_zip64=True) as member:
                for block in blocks:
                    member_hash.update(block)
                    member.write(block)
                    yield buffer.drain()
            sums_lines.append(zip_layout.format_sums_line(member_hash.hexdigest(), name))
        sums = b"".join(seal_text(key, sums_lines, snapshot.seal_fields))
        archive.writestr(_zip_info(zip_layout.SUMS_FILE), sums)
    yield buffer.drain()


def _members(
    snapshot: Snapshot, view: View, key: SigningKey, workspace: Folder
) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Each member's name and content. Read the content before asking for the next member."""
    session = snapshot.session
    yield (
        session.notebook_name,
        encode_notebook(key, session, view, view_cells(snapshot, view), snapshot.access),
    )
    yield zip_layout.AUDIT_LINES_FILE, render_audit_lines(snapshot, key)
    missing = []
    for record in snapshot.runs:
        run = snapshot.load(record)
        for stream in ("stdout", "stderr"):
            log = run.log(stream)
            gap = run.gap(stream)
            if log.size or gap:
                marker = [gap.marker(record.run_id).encode()] if gap else []
                name = zip_layout.log_name(record.run_id, stream)
                yield name, itertools.chain(marker, log.blocks())
        for path in dict.fromkeys(attachment.path for attachment in record.attachments):
            with contextlib.ExitStack() as stack:
                try:
                    file = stack.enter_context(workspace.open(path))
                except ExecAgentError:
                    escaped = zip_layout.escape_name(path)
                    missing.append(f"The attachment {escaped} is not in the workspace.")
                    continue
                yield zip_layout.attachment_name(path), _read_blocks(file)
    missing += [gap.describe(run_id) for run_id, gap in snapshot.gaps]
    if missing:
        yield zip_layout.MISSING_FILE, (f"{line}\n".encode() for line in missing)


def _read_blocks(file: BinaryIO) -> Iterator[bytes]:
    while block := file.read(_BLOCK_BYTES):
        yield block


def _zip_info(name: str) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(name, time.gmtime()[:6])
    info.compress_type = zipfile.ZIP_DEFLATED
    info.external_attr = _FILE_ATTRIBUTES
    return info
