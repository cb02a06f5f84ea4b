"""Keeps each session's notebook file up to date, behind the runs and off the event loop."""

import asyncio
import contextlib
import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from ..errors import ExecAgentError, NotFound
from ..models.base import now
from ..sandbox.folder import Folder
from . import cells
from .records import RunRecord, SessionRecord
from .store import Store

_DELAY_SECS = 0.4


def _cell_bytes(cell: cells.Node) -> bytes:
    return json.dumps(cell, ensure_ascii=False, allow_nan=False).encode()


def _opening(session: SessionRecord) -> bytes:
    return b'{"cells": [\n' + _cell_bytes(cells.heading_cell(session))


def _entry(store: Store, record: RunRecord) -> bytes:
    folder = store.files_of(record.session_id, record.run_id)
    made = cells.run_cells(record, store.code(record.run_id), folder)
    return b"".join(b",\n" + _cell_bytes(cell) for cell in made)


def _closing(session: SessionRecord) -> bytes:
    metadata = _cell_bytes(cells.notebook_metadata(session))
    return b'\n],\n"metadata": ' + metadata + b',\n"nbformat": 4, "nbformat_minor": 5}\n'


def session_runs(store: Store, session_id: str, after: int = 0) -> Iterator[RunRecord]:
    """The runs in the notebook's order, each once, even if one ends meanwhile."""
    waiting = {record.run_id: record for record in store.unfinished_runs(session_id)}
    for record in store.finished_runs(session_id, after):
        waiting.pop(record.run_id, None)
        yield record
    yield from waiting.values()


def document(store: Store, session: SessionRecord) -> Iterator[bytes]:
    """The notebook, straight from the store."""
    yield _opening(session)
    for record in session_runs(store, session.session_id):
        yield _entry(store, record)
    yield _closing(session)


@dataclass
class _Book:
    lengths: dict[str, int] = field(default_factory=dict)
    """The bytes that each finished run takes in the file that we wrote last, in order."""
    stamp: str = ""
    changed: set[str] = field(default_factory=set)
    due: bool = False
    hurry: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None


class Notebooks:
    def __init__(
        self, store: Store, folder: Folder, log: logging.Logger, on_written: Callable[[str], None]
    ) -> None:
        self._store, self._folder, self._log, self._on_written = store, folder, log, on_written
        self._books: dict[str, _Book] = {}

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
                cpu_secs = await asyncio.to_thread(self._write, session_id, book, changed)
            except (OSError, ExecAgentError) as error:
                self._log.warning("Could not write the notebook of %s: %s", session_id, error)
                book.stamp = ""
                continue
            self._on_written(session_id)
            delay = max(_DELAY_SECS, cpu_secs * 50)  # however large, it takes 2% of a core
        book.hurry.clear()

    def _write(self, session_id: str, book: _Book, changed: set[str]) -> float:
        started = time.thread_time()
        row = self._store.session(session_id)
        if row is None:
            return 0
        session, stamps = row.record, self._store.notebook_stamps(session_id)
        with contextlib.ExitStack() as stack:
            old = None
            with contextlib.suppress(NotFound):
                old = stack.enter_context(self._folder.open(session.notebook_name))
            if old and _stamp(old) not in stamps:
                self._keep_copy(session.notebook_name, old)
            with self._folder.replace(session.notebook_name, 0o444) as new:
                new.write(_opening(session))
                lengths = {}
                if old and _stamp(old) == book.stamp:
                    old.seek(new.tell())
                    lengths = self._carry_over(old, new, book.lengths, changed)
                for record in session_runs(self._store, session_id, len(lengths)):
                    length = new.write(_entry(self._store, record))
                    if record.terminal:
                        lengths[record.run_id] = length
                new.write(_closing(session))
                new.flush()
                # Noted first, so that after a crash either file is known to be ours.
                stamps = [*stamps[-1:], _stamp(new)]
                self._store.note_notebook(session_id, stamps, stale=True)
        book.lengths, book.stamp = lengths, stamps[-1]
        self._store.note_notebook(session_id, stamps, stale=book.due)
        return time.thread_time() - started

    def _carry_over(
        self, old: BinaryIO, new: BinaryIO, lengths: dict[str, int], changed: set[str]
    ) -> dict[str, int]:
        """Copy the bytes of the runs that have not changed."""
        kept, unchanged = dict(lengths), 0
        for run_id, length in lengths.items():
            if run_id in changed and (record := self._store.run(run_id)):
                _copy(old, new, unchanged)
                old.seek(length, os.SEEK_CUR)
                kept[run_id], unchanged = new.write(_entry(self._store, record)), 0
            else:
                unchanged += length
        _copy(old, new, unchanged)
        return kept

    def _keep_copy(self, name: str, edited: BinaryIO) -> None:
        copy = f"{name.removesuffix('.ipynb')}.edited-{now():%Y%m%d-%H%M%S-%f}.ipynb"
        with self._folder.replace(copy) as file:
            shutil.copyfileobj(edited, file)
        self._log.info("%s was edited. That version is kept as %s.", name, copy)


def _stamp(file: BinaryIO) -> str:
    found = os.fstat(file.fileno())
    return f"{found.st_size}:{found.st_mtime_ns}"


def _copy(source: BinaryIO, target: BinaryIO, length: int) -> None:
    while length and (block := source.read(min(length, 2**20))):
        length -= target.write(block)
