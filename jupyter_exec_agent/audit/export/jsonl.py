"""Exports a session as audit lines: JSON Lines, each linked to the one before by a hash chain."""

import json
from collections.abc import Iterator

from ...record import digests
from ...record.cells import Node
from ...record.metadata import FORMAT_VERSION, run_metadata, session_metadata
from ...record.seals import make_seal
from ...record.signing import SigningKey
from ...record.toolbox import ToolCallTable
from .snapshot import Snapshot

_CALLS_PER_QUERY = 500


def render_audit_lines(snapshot: Snapshot, key: SigningKey) -> Iterator[bytes]:
    head = digests.CHAIN_START
    for entry in _entries(snapshot):
        head = digests.extend_chain(head, digests.json_digest(entry))
        yield _encode_line({**entry, "hash": head})
    seal = make_seal(key, "lines", head, session_id=snapshot.session.session_id)
    yield _encode_line({"type": "seal", "seal": seal})


def _entries(snapshot: Snapshot) -> Iterator[Node]:
    yield {"type": "session", "format": FORMAT_VERSION, **session_metadata(snapshot.session)}
    for event in snapshot.access:
        yield {"type": "access", **event.model_dump(mode="json")}
    for record in snapshot.runs:
        metadata = run_metadata(snapshot.load(record))
        yield {"type": "run", **metadata, "code": snapshot.store.code(record.run_id)}
        yield from _tool_call_entries(ToolCallTable(snapshot.store), record.run_id)


def _tool_call_entries(table: ToolCallTable, run_id: str) -> Iterator[Node]:
    last_seq = 0
    while page := table.calls(run_id, last_seq, _CALLS_PER_QUERY):
        for seq, call in page:
            yield {"type": "tool_call", "run_id": run_id, **call.model_dump(mode="json")}
            last_seq = seq


def _encode_line(entry: Node) -> bytes:
    # Non-ASCII characters are escaped, because some readers split lines at U+2028.
    return json.dumps(entry).encode() + b"\n"
