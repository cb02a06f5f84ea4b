"""The SQLite store. Every query takes the same time however much is stored."""

import contextlib
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import NotFound, StorageUnavailable
from . import lock, reserve
from .records import RunRecord, SessionRecord
from .schema import MIGRATIONS

NEWEST = 2**62
_DELETING = ".deleting"
Statement = tuple[str, Sequence[object]]


class SessionRow(NamedTuple):
    seq: int
    record: SessionRecord
    run_count: int
    last_activity: datetime


class Store:
    """One server holds it at a time. Any thread may call it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._changing: set[str] = set()
        with self._guarded(), contextlib.ExitStack() as opened:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            opened.callback(lock.acquire(folder).close)
            markers = (path.stem.partition(".") for path in folder.glob(f"*{_DELETING}"))
            self._deleting = {session_id: notebook for session_id, _, notebook in markers}
            self._reserve = reserve.Reserve(folder / "reserve")
            if shutil.disk_usage(folder).free < reserve.BYTES // 8:  # opening takes some room
                self._reserve.spend(0)
            self._db = sqlite3.connect(folder / "record.db", timeout=1, check_same_thread=False)
            opened.callback(self._db.close)
            # NORMAL survives a killed process. A power cut may lose the last commits, no more.
            self._db.executescript(
                "PRAGMA auto_vacuum=FULL; PRAGMA journal_mode=WAL; "
                "PRAGMA synchronous=NORMAL; PRAGMA foreign_keys=ON;"
            )
            self._migrate()
            self._reserve.refill()
            self._opened = opened.pop_all()

    @staticmethod
    def exists(folder: Path) -> bool:
        return os.path.exists(folder / "record.db")

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    def files_of(self, session_id: str, run_id: str = "") -> Path:
        """The folder of a session's, or a run's, logs and large outputs."""
        return self.folder.joinpath("sessions", session_id, run_id)

    def save_session(self, record: SessionRecord) -> None:
        sql = (
            "INSERT INTO sessions (id, name, closed, last_activity, record) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET closed = excluded.closed, record = excluded.record"
        )
        at, stored = record.created_at.isoformat(), record.model_dump_json()
        values = (record.session_id, record.name, record.closed, at, stored)
        self._commit((sql, values), is_ending=record.closed)

    def session(self, id_or_name: str) -> SessionRow | None:
        """A name means the session that is open, else the last one that had it."""
        found = self._sessions("id = ?", id_or_name) or self._sessions(
            "name = ? ORDER BY closed, seq DESC LIMIT 1", id_or_name
        )
        return found[0] if found and found[0].record.session_id not in self._deleting else None

    def sessions(self, before: int, limit: int, closed: bool | None = None) -> list[SessionRow]:
        only = "" if closed is None else f"closed = {int(closed)} AND"
        return self._sessions(f"{only} seq < ? ORDER BY seq DESC LIMIT ?", before, limit)

    def stale_notebooks(self) -> list[str]:
        return [row[0] for row in self.query("SELECT id FROM sessions WHERE notebook_stale")]

    def note_notebook(self, session_id: str, stamps: list[str], stale: bool) -> None:
        sql = "UPDATE sessions SET notebook_stale = ?, notebook_stamps = ? WHERE id = ?"
        self.write(sql, stale, " ".join(stamps), session_id)

    def notebook_stamps(self, session_id: str) -> list[str]:
        """Size and time of the last two files that we wrote. Any other is a person's."""
        rows = self.query("SELECT notebook_stamps FROM sessions WHERE id = ?", session_id)
        return str(rows[0][0]).split() if rows else []

    def begin_deletion(self, record: SessionRecord) -> None:
        """Mark a session as deleted. The marker is an empty file, which a full disk still takes."""
        with self._guarded():
            self._marker(record.session_id, record.notebook_name).touch()
            self._deleting[record.session_id] = record.notebook_name

    def pending_deletions(self) -> dict[str, str]:
        """The notebook's name of each session that is marked as deleted, by its id."""
        with self._lock:
            return dict(self._deleting)

    def delete_session(self, session_id: str) -> None:
        """The rows go first and in one commit, so no reader finds a row without its files."""
        statement = ("DELETE FROM sessions WHERE id = ?", [session_id])
        try:
            self._commit(statement, is_ending=True)
        except StorageUnavailable:  # on a full disk, the files' room may let the commit through
            self._remove_files(session_id)
            self._commit(statement, is_ending=True)
        self._shrink_journal()
        self._remove_files(session_id)

    def end_deletion(self, session_id: str) -> None:
        with self._guarded():
            self._marker(session_id, self._deleting.pop(session_id)).unlink(missing_ok=True)

    def has_session(self, session_id: str) -> bool:
        with self._lock:
            rows = self.query("SELECT 1 FROM sessions WHERE id = ?", session_id)
            return bool(rows) and session_id not in self._deleting

    def mark_changing(self, run_id: str) -> None:
        """Until `save_run` has all of the run's output, its files and its row may disagree."""
        self._changing.add(run_id)

    def is_changing(self, run_id: str) -> bool:
        return run_id in self._changing

    def add_run(self, record: RunRecord, code: str) -> None:
        if not self.exists(self.folder):  # SQLite would go on writing to the deleted file
            raise StorageUnavailable(
                f"The record in {self.folder} has been deleted.",
                "The owner should restart the server, which begins a new one.",
            )
        sql = (
            "INSERT INTO runs (id, session_id, status, background, idempotency_key, "
            "has_attachments, has_section, record) VALUES (?, ?, ?, ?, ?, 0, 0, ?)"
        )
        values = (record.run_id, record.session_id, record.status, record.background)
        with self._lock:
            self._reserve.refill()
        self._commit(
            (sql, (*values, record.idempotency_key, record.model_dump_json())),
            ("INSERT INTO code VALUES (?, ?)", (record.run_id, code)),
            _touch(record, added=1),
        )

    def save_run(self, record: RunRecord) -> None:
        """A run that has ended takes the next position in its session: the notebook's order."""
        is_pending = record.has_pending_outputs
        sql = (
            "UPDATE runs SET status = ?, background = ?, has_attachments = ?, has_section = ?, "
            "record = ?, position = coalesce(position, CASE WHEN ? THEN "
            "(SELECT coalesce(max(position), 0) + 1 FROM runs WHERE session_id = ?) END) "
            "WHERE id = ?"
        )
        values = (
            record.status,
            record.background,
            bool(record.attachments),
            "session" in record.summaries,
            record.model_dump_json(),
            record.terminal,
            record.session_id,
            record.run_id,
        )
        self._commit((sql, values), _touch(record, added=0), is_ending=record.terminal)
        if not is_pending:
            self._changing.discard(record.run_id)

    def run(self, run_id: str) -> RunRecord | None:
        found = (record for _, record in self._runs("id = ?", run_id))
        return next((record for record in found if record.session_id not in self._deleting), None)

    def run_with_key(self, session_id: str, key: str) -> RunRecord | None:
        found = self._runs("session_id = ? AND idempotency_key = ?", session_id, key)
        return found[0][1] if found else None

    def code(self, run_id: str) -> str:
        rows = self.query("SELECT code FROM code WHERE run_id = ?", run_id)
        if not rows:
            raise NotFound(f"The code of {run_id} is not in the record.", "List the sessions.")
        return str(rows[0][0])

    def runs(
        self,
        before: int,
        limit: int,
        *,
        session_id: str | None = None,
        statuses: Sequence[str] = (),
        jobs: bool = False,
        with_attachments: bool = False,
    ) -> list[tuple[int, RunRecord]]:
        """Newest first, each with the number that `before` takes."""
        conditions = ["seq < ?", *["session_id = ?"] * bool(session_id)]
        conditions += ["background"] * jobs + ["has_attachments"] * with_attachments
        if statuses:
            conditions.append(f"status IN ({', '.join('?' * len(statuses))})")
        values = [before, *filter(None, [session_id]), *statuses, limit]
        return self._runs(f"{' AND '.join(conditions)} ORDER BY seq DESC LIMIT ?", *values)

    def runs_with_sections(
        self, session_id: str, after: int, limit: int
    ) -> list[tuple[int, RunRecord]]:
        where = "session_id = ? AND has_section AND seq > ? ORDER BY seq LIMIT ?"
        return self._runs(where, session_id, after, limit)

    def finished_runs(self, session_id: str, after: int = 0) -> Iterator[RunRecord]:
        """In the order in which they ended, leaving out the first `after`."""
        where = "session_id = ? AND position > ? ORDER BY position LIMIT 50"
        while page := self._runs(where, session_id, after):
            yield from (record for _, record in page)
            after += len(page)

    def unfinished_runs(self, session_id: str | None = None) -> list[RunRecord]:
        found = self._runs("position IS NULL ORDER BY seq")
        return [record for _, record in found if session_id in (None, record.session_id)]

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._guarded():
            return self._db.execute(sql, values).fetchall()

    def write(self, sql: str, *values: object) -> int:
        """Commit one statement. Returns the number of the row that it inserted."""
        return self._commit((sql, values))

    def _commit(self, *statements: Statement, is_ending: bool = False) -> int:
        """On a full disk, half of the reserve lets an agent run code that makes room. The other
        half is for ending things: a run's outcome, and closing or deleting a session."""
        with self._guarded():
            while True:
                try:
                    with self._db:
                        rows = [self._db.execute(*statement).lastrowid for statement in statements]
                    return rows[0] or 0
                except sqlite3.OperationalError as error:
                    floor = 0 if is_ending else reserve.BYTES // 2
                    is_full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
                    if not (is_full and self._reserve.spend(floor)):
                        raise

    def _marker(self, session_id: str, notebook_name: str) -> Path:
        return self.folder / f"{session_id}.{notebook_name}{_DELETING}"

    def _remove_files(self, session_id: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.files_of(session_id))

    def _shrink_journal(self) -> None:
        with self._lock, contextlib.suppress(sqlite3.OperationalError):  # it takes room itself
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _sessions(self, where: str, *values: object) -> list[SessionRow]:
        rows = self.query(
            f"SELECT seq, record, run_count, last_activity FROM sessions WHERE {where}", *values
        )
        return [
            SessionRow(
                seq, SessionRecord.model_validate_json(record), count, datetime.fromisoformat(at)
            )
            for seq, record, count, at in rows
        ]

    def _runs(self, where: str, *values: object) -> list[tuple[int, RunRecord]]:
        rows = self.query(f"SELECT seq, record FROM runs WHERE {where}", *values)
        return [(seq, RunRecord.model_validate_json(record)) for seq, record in rows]

    def _migrate(self) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise StorageUnavailable(
                f"The record in {self.folder} was written by a newer release (format {version}).",
                "Upgrade jupyter-exec-agent.",
            )
        for number, step in enumerate(MIGRATIONS[version:], start=version + 1):
            self._db.executescript(f"BEGIN; {step}; PRAGMA user_version = {number}; COMMIT;")

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            raise StorageUnavailable(
                f"The record in {self.folder} cannot be used: {error}.", _remedy(error)
            ) from error


def _remedy(error: Exception) -> str:
    if type(error) is sqlite3.DatabaseError:
        return "The owner should restore that folder, or move it away to begin a new record."
    if getattr(error, "sqlite_errorname", "").endswith(("LOCK", "PROTOCOL", "SHMMAP")):
        return lock.LOCAL_DISK_HINT
    return (
        "The disk needs room and must be writable. Deleting the record of a closed session makes "
        "room."
    )


def _touch(record: RunRecord, added: int) -> Statement:
    at = record.finished_at or record.started_at or record.created_at
    sql = (
        "UPDATE sessions SET run_count = run_count + ?, notebook_stale = 1, "
        "last_activity = max(last_activity, ?) WHERE id = ?"
    )
    return sql, (added, at.isoformat(), record.session_id)
