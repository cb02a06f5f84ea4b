"""The records in Jupyter's data folder, and what each one knows of its project. It blocks."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..settings import ExecAgentSettings, Paths, data_dir
from .folder_identity import FolderIdentity, identify

_BINDING = "project.json"
_NOTEBOOKS_CHECKED = 200
# File systems and archives keep a file's time to the nanosecond, or cut it to one of these.
_TIME_RESOLUTIONS_NS = (1, 100, 1000, 10**9)


class Binding(BaseModel):
    """The project folder that a record belongs to, as of the last time that it was opened."""

    path: str
    identity: FolderIdentity
    writable: list[str]
    """Every folder that its confined code has been allowed to write, from the project."""


class CatalogEntry:
    """A record's folder. It is only read, as another server may have it open."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.binding: Binding | None = None
        """None for a record that no release after 0.1.0 has opened."""
        with contextlib.suppress(OSError, ValueError):
            self.binding = Binding.model_validate(json.loads((folder / _BINDING).read_bytes()))

    @property
    def is_in_use(self) -> bool:
        return self.binding is not None or os.path.exists(self.folder / "record.db")

    @cached_property
    def project_path(self) -> Path | None:
        """Where its project was last seen."""
        path = self.binding.path if self.binding else self._environment("project_dir")
        return Path(path) if path else None

    @property
    def writable(self) -> list[str]:
        if self.binding:
            return self.binding.writable
        workspace = self._environment("workspace_dir")
        return [workspace] if workspace else []

    @property
    def last_activity(self) -> datetime | None:
        rows = self._query("SELECT max(last_activity) FROM sessions")
        return datetime.fromisoformat(rows[0][0]) if rows and rows[0][0] else None

    @cached_property
    def notebook_stamps(self) -> dict[str, str]:
        """Of the latest notebooks that it wrote, by file name."""
        return dict(
            self._query(
                "SELECT json_extract(record, '$.notebook_name'), notebook_stamps FROM sessions "
                "WHERE notebook_stamps != '' ORDER BY seq DESC LIMIT ?",
                _NOTEBOOKS_CHECKED,
            )
        )

    def has_session(self, session_id: str) -> bool:
        return bool(self._query("SELECT 1 FROM sessions WHERE id = ?", session_id))

    def names_a_notebook_in(self, folder: Path) -> bool:
        return any(os.path.lexists(folder / name) for name in self.notebook_stamps)

    def wrote_a_notebook_in(self, folder: Path) -> bool:
        """Judged by size and time. `mv` and a backup keep the time; `cp -r` and git do not."""
        for name, stamps in self.notebook_stamps.items():
            try:
                found = os.lstat(folder / name)
            except OSError:
                continue
            for stamp in stamps.split():
                size, time_ns = map(int, stamp.split(":"))
                times = [time_ns - time_ns % resolution for resolution in _TIME_RESOLUTIONS_NS]
                if found.st_size == size and found.st_mtime_ns in times:
                    return True
        return False

    def find_project(self, also_in: Iterable[Path] = ()) -> Path | None:
        """The bound folder, if it is where it was, was renamed there, or is in one of `also_in`."""
        if self.binding is None:
            return None
        path, identity = Path(self.binding.path), self.binding.identity
        if identify(path) == identity:
            return path.resolve()
        for parent in (path.parent, *also_in):
            with contextlib.suppress(OSError), os.scandir(parent) as entries:
                for entry in entries:
                    if entry.inode() == identity.inode and identify(Path(entry)) == identity:
                        return Path(entry)
        return None

    def _environment(self, name: str) -> str | None:
        rows = self._query(
            "SELECT json_extract(record, ?) AS value FROM sessions WHERE value IS NOT NULL "
            "ORDER BY seq DESC LIMIT 1",
            f"$.environment.{name}",
        )
        return str(rows[0][0]) if rows else None

    def _query(self, sql: str, *values: object) -> list[Any]:
        uri = f"{(self.folder / 'record.db').as_uri()}?mode=ro"
        try:
            with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=1)) as db:
                return db.execute(sql, values).fetchall()
        except sqlite3.Error:  # the server that opens a damaged record reports it
            return []


def entries() -> list[CatalogEntry]:
    found = (CatalogEntry(folder) for folder in sorted(data_dir().glob("*/")))
    return [entry for entry in found if entry.is_in_use]


def writable_folders(settings: ExecAgentSettings, paths: Paths) -> list[Path]:
    return [paths.workspace, *filter(None, map(paths.named, settings.write_paths))]


def bind(settings: ExecAgentSettings, paths: Paths) -> None:
    """Note whose the record is. Only the server that holds its lock may call this."""
    identity = identify(paths.root)
    if identity is None or paths.state.parent != data_dir():
        return
    entry = CatalogEntry(paths.state)
    writable = {
        str(folder.relative_to(paths.root) if folder.is_relative_to(paths.root) else folder)
        for folder in writable_folders(settings, paths)
    }
    binding = Binding(
        path=str(paths.root), identity=identity, writable=sorted(writable.union(entry.writable))
    )
    if binding != entry.binding:
        draft = paths.state / f"{_BINDING}.draft"
        with draft.open("w", encoding="ascii") as file:
            json.dump(binding.model_dump(), file)  # unlike pydantic, it takes any file name
            file.flush()
            os.fsync(file.fileno())
        draft.replace(paths.state / _BINDING)
