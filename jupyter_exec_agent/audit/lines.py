"""A session as JSON Lines, each chained to the one before."""

import json
from collections.abc import Iterable, Iterator

from ..record import cells, seals
from ..record.cells import Node
from ..record.records import RunRecord, SessionRecord
from ..record.signing import SigningKey
from ..record.store import Store
from ..record.toolbox import Ledger


def audit_lines(
    store: Store, key: SigningKey, session: SessionRecord, runs: Iterable[RunRecord]
) -> Iterator[bytes]:
    head = seals.START
    for entry in _entries(store, session, runs):
        head = seals.link(head, seals.digest(entry))
        yield _line({**entry, "hash": head})
    sealed = seals.seal(key, "lines", head, session_id=session.session_id)
    yield _line({"type": "seal", "seal": sealed})


def _entries(store: Store, session: SessionRecord, runs: Iterable[RunRecord]) -> Iterator[Node]:
    yield {"type": "session", "format": cells.FORMAT, **cells.session_facts(session)}
    for record in runs:
        yield {"type": "run", **cells.run_facts(record), "code": store.code(record.run_id)}
        after = 0
        while calls := Ledger(store).calls(record.run_id, after, 500):
            for _, call in calls:
                yield {"type": "tool_call", "run_id": record.run_id, **call.model_dump(mode="json")}
            after = calls[-1][0]


def _line(entry: Node) -> bytes:
    return json.dumps(entry).encode() + b"\n"  # ASCII: some readers split lines at U+2028
