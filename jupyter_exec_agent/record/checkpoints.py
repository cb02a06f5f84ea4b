"""The store's table of checkpoints, and of the blobs that each one needs."""

import json
from datetime import datetime

from pydantic import BaseModel, Field

from ..inkernel.protocol import StoredPart
from ..models import Checkpoint, MissingVariable
from ..models.base import now
from .store import NEWEST, Store


class CheckpointRecord(BaseModel):
    """What is stored about a checkpoint, apart from its parts. It is a released format."""

    checkpoint_id: str
    session_id: str
    name: str | None
    automatic: bool
    after_run_id: str | None
    first_run_id: str | None
    """Of its kernel. A kernel's own id would not do, as a restart from Jupyter keeps that."""
    names: list[str]
    """The first hundred."""
    variable_count: int
    size_bytes: int
    missing: list[MissingVariable]
    manifest: int
    """The part from which a restore starts."""
    created_at: datetime = Field(default_factory=now)

    @property
    def title(self) -> str:
        return repr(self.name) if self.name else self.checkpoint_id

    def view(self) -> Checkpoint:
        return Checkpoint(**self.model_dump())


def blobs_of(parts: list[StoredPart]) -> set[str]:
    patches = {blob for part in parts for _, blob in part["patches"]}
    return {part["blob"] for part in parts} | patches


class CheckpointTable:
    """Queries on checkpoints. One counts from the commit of its row, which comes last."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, record: CheckpointRecord, parts: list[StoredPart]) -> None:
        """A checkpoint that had its name gives that up, and becomes an automatic one."""
        give_up_name = (
            "UPDATE checkpoints SET name = NULL, automatic = 1, record = "
            "json_set(record, '$.name', NULL, '$.automatic', json('true')) "
            "WHERE session_id = ? AND name = ?"
        )
        insert = (
            "INSERT INTO checkpoints (id, session_id, name, automatic, after_run_id, record, "
            "parts) VALUES (?, ?, ?, ?, ?, ?, ?)"
        )
        columns = (record.session_id, record.name, record.automatic, record.after_run_id)
        self._store.write_together(
            (give_up_name, (record.session_id, record.name)),
            (insert, (record.checkpoint_id, *columns, record.model_dump_json(), json.dumps(parts))),
            (
                "INSERT INTO checkpoint_blobs SELECT ?, value FROM json_each(?)",
                (record.checkpoint_id, json.dumps(sorted(blobs_of(parts)))),
            ),
        )

    def remove(self, checkpoint_id: str) -> set[str]:
        """Returns the blobs that it needed."""
        sql = "SELECT blob FROM checkpoint_blobs WHERE checkpoint_id = ?"
        blobs = {blob for (blob,) in self._store.query(sql, checkpoint_id)}
        self._store.write("DELETE FROM checkpoints WHERE id = ?", checkpoint_id)
        return blobs

    def find(self, session_id: str, id_or_name: str) -> CheckpointRecord | None:
        by_id = self._newest(session_id, "id = ?", id_or_name)
        return by_id or self._newest(session_id, "name = ?", id_or_name)

    def after_run(self, session_id: str, run_id: str) -> CheckpointRecord | None:
        return self._newest(session_id, "after_run_id = ?", run_id)

    def last_of_lost_kernel(
        self, session_id: str, live_first_run_id: str | None
    ) -> CheckpointRecord | None:
        """The newest that has any variables, and is not of the kernel with this first run."""
        where = (
            "json_extract(record, '$.first_run_id') IS NOT ? "
            "AND json_extract(record, '$.variable_count') > 0"
        )
        return self._newest(session_id, where, live_first_run_id or "")

    def page(
        self, session_id: str, before: int = NEWEST, limit: int = 1
    ) -> list[tuple[int, CheckpointRecord]]:
        """Checkpoints with their sequence numbers, newest first, from the one below `before`."""
        return self._select(session_id, "seq < ?", before, limit=limit)

    def names(self, session_id: str) -> list[str]:
        sql = (
            "SELECT name FROM checkpoints WHERE session_id = ? AND name NOT NULL ORDER BY seq DESC"
        )
        return [name for (name,) in self._store.query(sql, session_id)]

    def saved_states(self, session_id: str) -> set[str]:
        """The runs after which there is a checkpoint."""
        sql = "SELECT after_run_id FROM checkpoints WHERE session_id = ?"
        return {run_id for (run_id,) in self._store.query(sql, session_id)}

    def parts(self, checkpoint_id: str) -> list[StoredPart] | None:
        """None if it has been removed."""
        rows = self._store.query("SELECT parts FROM checkpoints WHERE id = ?", checkpoint_id)
        return json.loads(rows[0][0]) if rows else None

    def surplus(self, session_id: str, keep: int) -> list[str]:
        """A session's automatic checkpoints, apart from the newest `keep`."""
        sql = (
            "SELECT id FROM checkpoints WHERE session_id = ? AND automatic "
            "ORDER BY seq DESC LIMIT -1 OFFSET ?"
        )
        return [checkpoint_id for (checkpoint_id,) in self._store.query(sql, session_id, keep)]

    def in_order_of_removal(self) -> list[str]:
        """All automatic ones, oldest first. An open session's newest comes after all the others."""
        sql = (
            "SELECT own.id FROM checkpoints AS own JOIN sessions ON sessions.id = session_id "
            "WHERE automatic ORDER BY NOT closed AND own.seq = "
            "(SELECT max(seq) FROM checkpoints WHERE session_id = own.session_id), own.seq"
        )
        return [checkpoint_id for (checkpoint_id,) in self._store.query(sql)]

    def is_needed(self, blob: str) -> bool:
        return bool(
            self._store.query("SELECT 1 FROM checkpoint_blobs WHERE blob = ? LIMIT 1", blob)
        )

    def needed_blobs(self) -> set[str]:
        return self._blobs("1")

    def blobs_that_stay(self) -> set[str]:
        """Those of the checkpoints that are never removed to make room."""
        return self._blobs("NOT automatic")

    def own_blobs(self, session_id: str) -> set[str]:
        """Those that no other session needs."""
        return self._blobs("session_id = ?", session_id) - self._blobs(
            "session_id != ?", session_id
        )

    def _blobs(self, where: str, *values: object) -> set[str]:
        sql = "SELECT DISTINCT blob FROM checkpoint_blobs JOIN checkpoints ON id = checkpoint_id"
        return {blob for (blob,) in self._store.query(f"{sql} WHERE {where}", *values)}

    def _newest(self, session_id: str, where: str, *values: object) -> CheckpointRecord | None:
        return next((record for _, record in self._select(session_id, where, *values)), None)

    def _select(
        self, session_id: str, where: str, *values: object, limit: int = 1
    ) -> list[tuple[int, CheckpointRecord]]:
        rows = self._store.query(
            f"SELECT seq, record FROM checkpoints WHERE session_id = ? AND {where} "
            "ORDER BY seq DESC LIMIT ?",
            session_id,
            *values,
            limit,
        )
        return [(seq, CheckpointRecord.model_validate_json(record)) for seq, record in rows]
