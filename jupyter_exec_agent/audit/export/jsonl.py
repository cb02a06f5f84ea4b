"""A session as JSON Lines, each chained to the one before."""

import json
from collections.abc import Iterator

from ...record import cells, seals
from ...record.cells import Node
from ...record.signing import SigningKey
from ...record.toolbox import ToolCallTable
from .views import Snapshot


def audit_lines(snapshot: Snapshot, key: SigningKey) -> Iterator[bytes]:
    head = seals.START
    for entry in _entries(snapshot):
        head = seals.link(head, seals.digest(entry))
        yield _line({**entry, "hash": head})
    sealed = seals.seal(key, "lines", head, session_id=snapshot.session.session_id)
    yield _line({"type": "seal", "seal": sealed})


def _entries(snapshot: Snapshot) -> Iterator[Node]:
    store = snapshot.store
    yield {"type": "session", "format": cells.FORMAT, **cells.session_facts(snapshot.session)}
    for record in snapshot.runs:
        facts = cells.run_facts(snapshot.load(record))
        yield {"type": "run", **facts, "code": store.code(record.run_id)}
        after = 0
        while calls := ToolCallTable(store).calls(record.run_id, after, 500):
            for _, call in calls:
                yield {"type": "tool_call", "run_id": record.run_id, **call.model_dump(mode="json")}
            after = calls[-1][0]


def _line(entry: Node) -> bytes:
    return json.dumps(entry).encode() + b"\n"  # ASCII: some readers split lines at U+2028
