"""The journal of what runs did to the cells of people's notebooks.

File history can put a whole file back. This can take back one edit after the person has saved
others. Each run's edits are a file in its folder, and the table says which wait for a review.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, TypeAdapter

from ..errors import StorageUnavailable
from .store import Store

_FILE_NAME = "cell-edits.json"


class CellVersion(BaseModel):
    """A cell, and where it stood."""

    cell_id: str
    index: int
    previous_id: str | None
    """None if it was the first."""
    cell: dict[str, Any]


class CellEdit(BaseModel):
    """One change to one cell. It is a released format."""

    action: Literal["replace", "insert", "delete", "move", "outputs"]
    before: CellVersion | None = None
    after: CellVersion | None = None

    @property
    def subject(self) -> CellVersion:
        """The cell as it was or, if it is new, as it is."""
        version = self.before or self.after
        assert version is not None
        return version


class JournalEntry(NamedTuple):
    """An edit, and the run that made it."""

    seq: int
    session_id: str
    run_id: str
    edit: CellEdit


_EDITS = TypeAdapter(list[CellEdit])


class CellJournal:
    """Its paths are those of notebooks, relative to the project. Its methods block."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def add(
        self, session_id: str, run_id: str, path: str, edits: Sequence[CellEdit], *, by_person: bool
    ) -> None:
        file = self._file(session_id, run_id)
        earlier = self._read(file) if file.exists() else []  # an undo can cover several notebooks
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(".draft")
        # A cell can hold NaN, which only the json module keeps.
        draft.write_text(json.dumps(_EDITS.dump_python([*earlier, *edits])))
        draft.replace(file)
        sql = "INSERT INTO cell_edits (run_id, number, path, needs_review) VALUES (?, ?, ?, ?)"
        self._store.write_together(
            *(
                (sql, (run_id, number, path, not by_person and edit.action != "outputs"))
                for number, edit in enumerate(edits, start=len(earlier))
            )
        )

    def notebooks_of(self, run_ids: Iterable[str]) -> list[str]:
        sql = "SELECT DISTINCT path FROM cell_edits WHERE run_id = ?"
        return sorted({path for run_id in run_ids for (path,) in self._store.query(sql, run_id)})

    def of_runs(self, path: str, run_ids: Iterable[str]) -> list[JournalEntry]:
        """Oldest first."""
        wanted = set(run_ids)
        return self._entries(row for row in self._rows(path) if row[2] in wanted)

    def unreviewed(self, path: str) -> list[JournalEntry]:
        """Oldest first."""
        return self._entries(self._rows(path, "AND needs_review"))

    def mark_reviewed(self, entries: Iterable[JournalEntry]) -> None:
        sql = "UPDATE cell_edits SET needs_review = 0 WHERE seq = ?"
        self._store.write_together(*((sql, [entry.seq]) for entry in entries))

    def _rows(self, path: str, condition: str = "") -> list[Any]:
        sql = (
            "SELECT cell_edits.seq, session_id, run_id, number FROM cell_edits "
            f"JOIN runs ON runs.id = run_id WHERE path = ? {condition} ORDER BY cell_edits.seq"
        )
        return self._store.query(sql, path)

    def _entries(self, rows: Iterable[Any]) -> list[JournalEntry]:
        edits: dict[str, list[CellEdit]] = {}
        entries = []
        for seq, session_id, run_id, number in rows:
            if run_id not in edits:
                edits[run_id] = self._read(self._file(session_id, run_id))
            entries.append(JournalEntry(seq, session_id, run_id, edits[run_id][number]))
        return entries

    def _file(self, session_id: str, run_id: str) -> Path:
        return self._store.files_of(session_id, run_id) / _FILE_NAME

    def _read(self, file: Path) -> list[CellEdit]:
        try:
            return _EDITS.validate_python(json.loads(file.read_bytes()))
        except (OSError, ValueError):
            raise StorageUnavailable(
                f"The record of the cells that {file.parent.name} changed is missing or damaged.",
                "Change the cell back by hand, or delete that session's record.",
            ) from None
