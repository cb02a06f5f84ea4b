"""Keeps each session's notebook file up to date, behind the runs and off the event loop."""

import asyncio
import contextlib
import json
import logging
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from ..errors import ExecAgentError, NotFound
from ..models.base import now
from ..workers import RUN_OUTPUTS
from ..workspace.folder import Folder
from . import cells, ipynb
from .integrity import load_run
from .records import RunRecord
from .signing import SigningKey
from .store import Store

_DELAY_SECS = 0.4
# In the name of a notebook that is kept because it has output that the record has lost.
BEFORE_LOSS = "before-loss"


class _Entry(NamedTuple):
    """What a run's cells take in the file, and their lines in its manifest."""

    length: int
    manifest: list[str]
    has_gaps: bool


@dataclass
class _Book:
    # The file that we wrote last: its stamp, its opening's length, and its finished runs in order.
    stamp: str = ""
    opening: int = 0
    entries: dict[str, _Entry] = field(default_factory=dict)

    changed: set[str] = field(default_factory=set)
    due: bool = False
    hurry: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None


class NotebookWriter:
    def __init__(
        self, store: Store, folder: Folder, log: logging.Logger, on_written: Callable[[str], None]
    ) -> None:
        self._store, self._folder, self._log, self._on_written = store, folder, log, on_written
        self._books: dict[str, _Book] = {}
        self._began, self._swept = time.time() - 0.1, False

    def changed(self, session_id: str, run_id: str | None = None) -> None:
        book = self._books.setdefault(session_id, _Book())
        book.due = True
        book.changed.update(filter(None, [run_id]))
        if book.task is None or book.task.done():
            book.task = asyncio.create_task(self._write_behind(session_id, book))

    async def flush(self, session_id: str) -> None:
        book = self._books.get(session_id)
        if book and book.task and not book.task.done():
            book.hurry.set()
            await asyncio.shield(book.task)

    async def release(self, session_id: str) -> None:
        """No run will cause another write, so one that failed, or a file that is gone, is made up
        for now."""
        await self.flush(session_id)
        row = self._store.session(session_id) if session_id in self._books else None
        if row and not (
            self._books[session_id].stamp
            and os.path.lexists(self._folder.root / row.record.notebook_name)
        ):
            self.changed(session_id)
            await self.flush(session_id)
        self._books.pop(session_id, None)

    async def close(self) -> None:
        await asyncio.gather(*map(self.release, list(self._books)))

    async def _write_behind(self, session_id: str, book: _Book) -> None:
        delay = _DELAY_SECS
        while book.due:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(book.hurry.wait(), delay)
            changed, book.changed, book.due = book.changed, set(), False
            try:
                cpu_secs = await RUN_OUTPUTS.run(self._write, session_id, book, changed)
            except (OSError, ExecAgentError) as error:
                self._log.warning("Could not write the notebook of %s: %s", session_id, error)
                book.stamp = ""
                continue
            self._on_written(session_id)
            delay = max(_DELAY_SECS, cpu_secs * 50)  # however large, it takes 2% of a core
        book.hurry.clear()

    def _write(self, session_id: str, book: _Book, changed: set[str]) -> float:
        started = time.thread_time()
        if not self._swept:
            self._swept = True
            self._remove_drafts()
        row = self._store.session(session_id)
        if row is None:
            return 0
        session, stamps = row.record, self._store.notebook_stamps(session_id)
        key, heading = SigningKey(self._store.folder), cells.heading_cell(session)
        with contextlib.ExitStack() as stack:
            old = None
            with contextlib.suppress(NotFound):
                old = stack.enter_context(self._folder.open(session.notebook_name))
            if old and _stamp(old) not in stamps:
                self._keep_copy(session.notebook_name, old, "edited")
            with self._folder.replace(session.notebook_name, 0o444) as new:
                opening, entries = new.write(ipynb.opening(heading)), {}
                if old and _stamp(old) == book.stamp:
                    old.seek(book.opening)
                    entries = self._carry_over(old, new, book.entries, changed)
                manifest = [ipynb.manifest_line(heading)]
                manifest += [line for entry in entries.values() for line in entry.manifest]
                for record in ipynb.session_runs(self._store, session_id, len(entries)):
                    entry = self._write_run(new, record)
                    manifest += entry.manifest
                    if record.terminal:
                        entries[record.run_id] = entry
                if old and _stamp(old) in stamps and _would_lose_output(old, entries, book.entries):
                    self._keep_copy(session.notebook_name, old, BEFORE_LOSS)
                new.write(ipynb.closing(key, session, "audit", manifest))
                new.flush()
                # Noted first, so that after a crash either file is known to be ours.
                stamps = [_stamp(old)] if old and _stamp(old) in stamps else []
                stamps.append(_stamp(new))
                self._store.note_notebook(session_id, stamps, stale=True)
        book.stamp, book.opening, book.entries = stamps[-1], opening, entries
        self._store.note_notebook(session_id, stamps, stale=book.due)
        return time.thread_time() - started

    def _write_run(self, file: BinaryIO, record: RunRecord) -> _Entry:
        run = load_run(self._store, record)
        made = ipynb.stored_cells(self._store, run)
        length = file.write(b"".join(map(ipynb.following, made)))
        return _Entry(length, [ipynb.manifest_line(cell) for cell in made], bool(run.gaps))

    def _carry_over(
        self, old: BinaryIO, new: BinaryIO, entries: dict[str, _Entry], changed: set[str]
    ) -> dict[str, _Entry]:
        """Copy the bytes of the runs that have not changed. Their digests are from memory, so an
        edit that kept the file's stamp is never signed."""
        kept, unchanged = dict(entries), 0
        for run_id, entry in entries.items():
            if run_id in changed and (record := self._store.run(run_id)):
                _copy(old, new, unchanged)
                old.seek(entry.length, os.SEEK_CUR)
                kept[run_id], unchanged = self._write_run(new, record), 0
            else:
                unchanged += entry.length
        _copy(old, new, unchanged)
        return kept

    def _remove_drafts(self) -> None:
        """Those that a crash left. A newer one may be another writer's."""
        for draft in self._folder.root.glob(".*.draft"):
            with contextlib.suppress(OSError):
                if draft.lstat().st_mtime < self._began:
                    draft.unlink()

    def _keep_copy(self, name: str, old: BinaryIO, reason: str) -> None:
        copy = f"{name.removesuffix('.ipynb')}.{reason}-{now():%Y%m%d-%H%M%S-%f}.ipynb"
        old.seek(0)
        with self._folder.replace(copy) as file:
            shutil.copyfileobj(old, file)
        self._log.info("%s differs from the record. That version is kept as %s.", name, copy)


def _would_lose_output(
    old: BinaryIO, entries: dict[str, _Entry], old_entries: dict[str, _Entry]
) -> bool:
    """Whether the old file is the last copy of output that the record has lost since."""
    with_new_gaps = {
        run_id
        for run_id, entry in entries.items()
        if entry.has_gaps and entry != old_entries.get(run_id)
    }
    if not with_new_gaps:
        return False
    old.seek(0)
    try:
        return any(
            cell["id"] in with_new_gaps
            and cell["outputs"]
            and "gaps" not in cell["metadata"]["exec_agent"]
            for cell in json.load(old)["cells"]
        )
    except (ValueError, KeyError, TypeError):  # the file is damaged too
        return False


def _stamp(file: BinaryIO) -> str:
    found = os.fstat(file.fileno())
    return f"{found.st_size}:{found.st_mtime_ns}"


def _copy(source: BinaryIO, target: BinaryIO, length: int) -> None:
    while length and (block := source.read(min(length, 2**20))):
        length -= target.write(block)
