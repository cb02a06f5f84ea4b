"""Keeps each session's notebook file up to date, shortly after its runs and off the event loop.

A write replaces the file atomically. It copies the bytes of unchanged cells from the last file, so
only new and changed runs are read from the store and encoded.

A file's stamp is its size and modification time. The store keeps the stamps of our own files, so
a file with any other stamp was edited by a person.
"""

import asyncio
import contextlib
import itertools
import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from ..errors import ExecAgentError, NotFound
from ..models.base import now
from ..workers import RUN_OUTPUTS
from ..workspace.folder import Folder
from . import cells, ipynb
from .access import AccessTable
from .integrity import load_run
from .records import RunRecord, SessionRecord
from .signing import SigningKey
from .store import Store
from .written_runs import WrittenRun, WrittenRuns

# These label the backup of a notebook that a write would otherwise destroy.
EDITED_LABEL = "edited"
"""It holds a person's edits."""
BEFORE_LOSS_LABEL = "before-loss"
"""It holds output that the record has lost."""

_MIN_DELAY_SECS = 0.4
# The delay grows with a write's CPU time, so that a notebook of any size takes 2% of a core.
_DELAY_PER_CPU_SEC = 50
# A file's modification time comes from a coarser clock than `time.time`.
_MTIME_TOLERANCE_SECS = 0.1
# The allocator would keep a larger block for each thread that has ever written a notebook.
_COPY_BLOCK_BYTES = 2**16


@dataclass
class _NotebookState:
    """What the writer remembers about one session's notebook."""

    # The file that was written last. The stamp is empty if there is none, or a write failed.
    stamp: str = ""
    heading_length: int = 0
    finished_runs: WrittenRuns | None = None

    # The next write.
    is_dirty: bool = False
    must_rebuild: bool = False
    changed_run_ids: set[str] = field(default_factory=set)
    skip_delay: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None

    def forget_runs(self) -> None:
        runs, self.finished_runs = self.finished_runs, None
        if runs:
            runs.close()


class NotebookWriter:
    """Writes the sessions' notebooks in the background, and batches changes that come together.

    `on_written` is called with a session's id after each write.
    """

    def __init__(
        self, store: Store, folder: Folder, log: logging.Logger, on_written: Callable[[str], None]
    ) -> None:
        self._store = store
        self._folder = folder
        self._log = log
        self._on_written = on_written
        self._states: dict[str, _NotebookState] = {}
        self._created_at = time.time()
        self._has_removed_drafts = False

    def changed(self, session_id: str, run_id: str | None = None) -> None:
        """Schedule a write. `run_id` names a run whose cells must be built again."""
        state = self._states.setdefault(session_id, _NotebookState())
        state.is_dirty = True
        if run_id:
            state.changed_run_ids.add(run_id)
        if state.task is None or state.task.done():
            state.task = asyncio.create_task(self._write_while_dirty(session_id, state))

    def rebuild(self, session_id: str) -> None:
        """Schedule a write that builds every cell again."""
        self.changed(session_id)
        self._states[session_id].must_rebuild = True

    async def flush(self, session_id: str) -> None:
        """Start any scheduled write at once, and wait for it."""
        state = self._states.get(session_id)
        if state and state.task and not state.task.done():
            state.skip_delay.set()
            await asyncio.shield(state.task)

    async def release(self, session_id: str) -> None:
        """Write a session's notebook for the last time, and forget the session."""
        await self.flush(session_id)
        # No later run will retry a failed write or restore a deleted file, so do that here.
        if self._needs_rewrite(session_id):
            self.changed(session_id)
            await self.flush(session_id)
        state = self._states.pop(session_id, None)
        if state and state.task:  # a run may have changed meanwhile
            state.task.add_done_callback(lambda _: state.forget_runs())

    async def close(self) -> None:
        await asyncio.gather(*map(self.release, list(self._states)))

    def _needs_rewrite(self, session_id: str) -> bool:
        state = self._states.get(session_id)
        if state is None:
            return False
        row = self._store.session(session_id)
        if row is None:
            return False
        return not state.stamp or not os.path.lexists(self._folder.root / row.record.notebook_name)

    async def _write_while_dirty(self, session_id: str, state: _NotebookState) -> None:
        delay_secs = _MIN_DELAY_SECS
        while state.is_dirty:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(state.skip_delay.wait(), delay_secs)
            changed_run_ids = state.changed_run_ids
            state.changed_run_ids = set()
            state.is_dirty = False
            if state.must_rebuild:
                state.must_rebuild = False
                state.stamp = ""
            try:
                cpu_secs = await RUN_OUTPUTS.run(self._write, session_id, state, changed_run_ids)
            except (OSError, ExecAgentError) as error:
                self._log.warning("Could not write the notebook of %s: %s", session_id, error)
                state.stamp = ""
                continue
            self._on_written(session_id)
            delay_secs = max(_MIN_DELAY_SECS, cpu_secs * _DELAY_PER_CPU_SEC)
        state.skip_delay.clear()

    def _write(self, session_id: str, state: _NotebookState, changed_run_ids: set[str]) -> float:
        """Runs in a worker thread. Returns the CPU seconds that it took."""
        started = time.thread_time()
        if not self._has_removed_drafts:
            self._has_removed_drafts = True
            self._remove_drafts()
        row = self._store.session(session_id)
        if row is None:
            return 0
        self._replace_file(row.record, state, changed_run_ids)
        return time.thread_time() - started

    def _replace_file(
        self, session: SessionRecord, state: _NotebookState, changed_run_ids: set[str]
    ) -> None:
        session_id = session.session_id
        name = session.notebook_name
        own_stamps = self._store.notebook_stamps(session_id)
        key = SigningKey(self._store.folder)
        access = AccessTable(self._store).events(session_id)
        heading = cells.heading_cell(session, access)
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as stack:
            old = None
            with contextlib.suppress(NotFound):
                old = stack.enter_context(self._folder.open(name))
            if old and _stamp(old) not in own_stamps:
                self._back_up(name, old, EDITED_LABEL)
            new = stack.enter_context(self._folder.replace(name, 0o444))

            heading_length = new.write(ipynb.encode_first_cell(heading))
            finished_runs = WrittenRuns(self._store.folder)
            on_failure.callback(finished_runs.close)
            if old and state.finished_runs and _stamp(old) == state.stamp:
                old.seek(state.heading_length)
                for written in self._copy_runs(old, new, state.finished_runs, changed_run_ids):
                    finished_runs.append(written)
            unfinished_runs = []
            for record in self._store.runs_in_notebook_order(session_id, skip=finished_runs.count):
                written = self._write_run(new, record)
                if record.is_finished:
                    finished_runs.append(written)
                else:
                    unfinished_runs.append(written)

            def manifest() -> Iterator[str]:
                yield ipynb.manifest_line(heading)
                for run in itertools.chain(finished_runs, unfinished_runs):
                    yield from run.manifest

            stamps = []
            if old and _stamp(old) in own_stamps:
                stamps.append(_stamp(old))
                if _would_lose_output(old, finished_runs, state.finished_runs or ()):
                    self._back_up(name, old, BEFORE_LOSS_LABEL)
            new.writelines(ipynb.encode_end(key, session, "audit", manifest(), access))
            new.flush()
            stamps.append(_stamp(new))
            # Saved before the rename, so that after a crash either file is known to be ours.
            self._store.save_notebook_stamps(session_id, stamps, is_stale=True)
            stack.close()  # this renames the file
            on_failure.pop_all()
        state.forget_runs()
        state.stamp = stamps[-1]
        state.heading_length = heading_length
        state.finished_runs = finished_runs
        self._store.save_notebook_stamps(session_id, stamps, is_stale=state.is_dirty)

    def _write_run(self, file: BinaryIO, record: RunRecord) -> WrittenRun:
        run = load_run(self._store, record)
        run_cells = cells.run_cells(run, self._store.code(record.run_id))
        length = file.write(b"".join(map(ipynb.encode_next_cell, run_cells)))
        manifest = [ipynb.manifest_line(cell) for cell in run_cells]
        return WrittenRun(record.run_id, length, manifest, has_gaps=bool(run.gaps))

    def _copy_runs(
        self,
        old: BinaryIO,
        new: BinaryIO,
        old_runs: WrittenRuns,
        changed_run_ids: set[str],
    ) -> Iterator[WrittenRun]:
        """Copy the old file's runs to the new one, building only the changed ones again.

        The digests of copied cells are not taken from the file, so an edit that kept its stamp is
        never signed.
        """
        bytes_to_copy = 0
        for written in old_runs:
            if written.run_id in changed_run_ids and (record := self._store.run(written.run_id)):
                _copy_bytes(old, new, bytes_to_copy)
                bytes_to_copy = 0
                old.seek(written.length, os.SEEK_CUR)
                yield self._write_run(new, record)
            else:
                bytes_to_copy += written.length
                yield written
        _copy_bytes(old, new, bytes_to_copy)

    def _remove_drafts(self) -> None:
        """Remove the temporary files that a crash left. A newer one may be another writer's."""
        for draft in self._folder.root.glob(".*.draft"):
            with contextlib.suppress(OSError):
                if draft.lstat().st_mtime < self._created_at - _MTIME_TOLERANCE_SECS:
                    draft.unlink()

    def _back_up(self, name: str, old: BinaryIO, label: str) -> None:
        backup = f"{name.removesuffix('.ipynb')}.{label}-{now():%Y%m%d-%H%M%S-%f}.ipynb"
        old.seek(0)
        with self._folder.replace(backup) as file:
            shutil.copyfileobj(old, file)
        self._log.info("%s differs from the record. That version is kept as %s.", name, backup)


def _would_lose_output(
    old: BinaryIO, new_runs: WrittenRuns, old_runs: Iterable[WrittenRun]
) -> bool:
    """Whether the old file holds the last copy of output that the record has since lost."""
    if not new_runs.has_gaps:
        return False
    known = {run.run_id: run for run in old_runs if run.has_gaps}
    with_new_gaps = {
        run.run_id for run in new_runs if run.has_gaps and run != known.get(run.run_id)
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
    except (ValueError, KeyError, TypeError):  # the old file is damaged too
        return False


def _stamp(file: BinaryIO) -> str:
    status = os.fstat(file.fileno())
    return f"{status.st_size}:{status.st_mtime_ns}"


def _copy_bytes(source: BinaryIO, target: BinaryIO, length: int) -> None:
    while length and (block := source.read(min(length, _COPY_BLOCK_BYTES))):
        length -= target.write(block)
