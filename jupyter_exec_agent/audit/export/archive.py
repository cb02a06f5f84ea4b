"""A session as a zip: the notebook, audit lines, logs and attachments, and their signed hashes."""

import contextlib
import hashlib
import io
import itertools
import re
import time
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from ...errors import ExecAgentError
from ...record import ipynb, seals
from ...record.signing import SigningKey
from ...workspace.folder import Folder
from .jsonl import audit_lines
from .views import Snapshot

SUMS, LINES, MISSING = "SHA256SUMS", "audit.jsonl", "MISSING.txt"
# As `sha256sum` writes names. A line that has any of these starts with a backslash.
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
# 0.1.0 did not escape names, so a name in its zips may go on over several lines.
_SUMS_LINE = re.compile(r"(\\?)([0-9a-f]{64})  (.*?)\n(?=\\?[0-9a-f]{64}  |\Z)", re.DOTALL)


def attachment_name(path: str) -> str:
    """Its place in a zip, given its place in the workspace."""
    return f"attachments/{path.split('/', 2)[-1]}"


def parse_sums(text: str) -> dict[str, str]:
    """Each member's SHA-256, by its name."""
    sums = {}
    for is_escaped, digest, name in _SUMS_LINE.findall(text):
        if is_escaped:
            name = re.sub(r"\\[\\nr]", lambda escape: _UNESCAPES[escape[0]], name)
        sums[name] = digest
    return sums


def _sums_line(digest: str, name: str) -> bytes:
    escaped = _escape(name)
    prefix = "" if escaped == name else "\\"
    return f"{prefix}{digest}  {escaped}\n".encode()


def _escape(name: str) -> str:
    return name.translate(str.maketrans(_ESCAPES))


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
            sums.append(_sums_line(hashed.hexdigest(), name))
        sealed = seals.with_seal(key, sums, snapshot.seal_facts)
        zipped.writestr(_entry(SUMS), b"".join(sealed))
    yield spout.take()


def _members(
    snapshot: Snapshot, view: ipynb.View, key: SigningKey, workspace: Folder
) -> Iterator[tuple[str, Iterator[bytes]]]:
    session, missing = snapshot.session, []
    yield session.notebook_name, ipynb.document(key, session, view, snapshot.cells(view))
    yield LINES, audit_lines(snapshot, key)
    for record in snapshot.runs:
        run = snapshot.load(record)
        for stream in ("stdout", "stderr"):
            log, gap = run.log(stream), run.gap(stream)
            marker = [gap.marker(record.run_id).encode()] if gap else []
            if log.size or gap:
                yield f"logs/{record.run_id}.{stream}.txt", itertools.chain(marker, log.blocks())
        for path in dict.fromkeys(attachment.path for attachment in record.attachments):
            with contextlib.ExitStack() as opened:
                try:
                    file = opened.enter_context(workspace.open(path))
                except ExecAgentError:
                    missing.append(f"The attachment {_escape(path)} is not in the workspace.")
                    continue
                yield attachment_name(path), blocks_of(file)
    missing += [gap.describe(run_id) for run_id, gap in snapshot.gaps]
    if missing:
        yield MISSING, (f"{line}\n".encode() for line in missing)


def blocks_of(file: BinaryIO) -> Iterator[bytes]:
    while block := file.read(2**18):
        yield block


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name, time.gmtime()[:6])
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
    return entry
