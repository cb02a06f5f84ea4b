"""Queries on the order in which a session's runs were submitted."""

from datetime import datetime

from .store import NEWEST, Store


def seq_of(store: Store, session_id: str, run_id: str | None) -> int | None:
    """A run's sequence number. None if it is not one of this session's own."""
    rows = store.query("SELECT seq FROM runs WHERE id = ? AND session_id = ?", run_id, session_id)
    return int(rows[0][0]) if rows else None


def first_seq_since(store: Store, session_id: str, time: datetime) -> int:
    sql = "SELECT min(seq) FROM runs WHERE session_id = ? AND created_at > ?"
    return int(store.query(sql, session_id, time.timestamp())[0][0] or NEWEST)


def last_kernel_run(store: Store, session_id: str, before: int = NEWEST) -> str | None:
    """The last one below this sequence number that a kernel has started and ended."""
    sql = (
        "SELECT id FROM runs WHERE session_id = ? AND seq < ? AND position NOT NULL "
        "AND json_extract(record, '$.kernel_id') NOT NULL "
        "AND json_extract(record, '$.started_at') NOT NULL ORDER BY seq DESC LIMIT 1"
    )
    return next((run_id for (run_id,) in store.query(sql, session_id, before)), None)


def has_only_shell_runs(store: Store, session_id: str, first_seq: int) -> bool:
    """Whether all that a kernel has run from this sequence number on is shell code."""
    sql = (
        "SELECT 1 FROM runs WHERE session_id = ? AND seq >= ? "
        "AND json_extract(record, '$.kernel_id') NOT NULL "
        "AND json_extract(record, '$.language') != 'shell' LIMIT 1"
    )
    return not store.query(sql, session_id, first_seq)
