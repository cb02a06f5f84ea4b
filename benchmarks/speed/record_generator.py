"""Fills a store with copies of real runs, written by the product's own record classes."""

import asyncio
import contextlib
import itertools
import logging
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar
from unittest import mock

from pydantic import BaseModel

from jupyter_exec_agent.record.notebooks import NotebookWriter
from jupyter_exec_agent.record.records import RunRecord
from jupyter_exec_agent.record.store import Store
from jupyter_exec_agent.workspace.folder import Folder
from jupyter_exec_agent.workspace.layout import artifact_dir

from .connection import expect
from .server import STATE_DIR
from .systems import OursOverRest
from .systems.ours import API

_SVG = "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>"
_DRAWING = f'display({{"image/svg+xml": "{_SVG}"}}, raw=True)'
_ORDINARY_RUNS = [
    "x = 1",
    "x + 1",
    "import json",
    "y = [x] * 9",
    "y",
    "len(y)",
    "print(y)",
    "1 / 0",
]
Record = TypeVar("Record", bound=BaseModel)


class RecordGenerator:
    """Records one real session, and copies it to make a record of any size.

    The session's last run is a job with an attachment, so that it appears in every kind of list.
    """

    def __init__(self, ours: OursOverRest) -> None:
        session = ours.open()
        with contextlib.closing(ours.server.connect()) as http:
            path = f"{API}/sessions/{session.id}"
            for code in _ORDINARY_RUNS:
                http.call("POST", f"{path}/runs", {"code": code})
            job = http.call("POST", f"{path}/jobs", {"code": _DRAWING})
            job = http.call("GET", f"{API}/runs/{job['run_id']}?wait_secs=45")
            expect(job["attachments"], job)
        session.close()
        ours.server.shut_down()
        self._home = ours.home
        self._session_id = session.id

    def fill(self, home: Path, sessions: int, runs: int, listed_jobs: int) -> str:
        """Returns the oldest session's id. It has `listed_jobs` jobs, and the others the rest."""
        each, remainder = divmod(runs - listed_jobs, sessions - 1)
        counts = [each + 1 if number < remainder else each for number in range(sessions - 1)]
        return self.add_sessions(home, counts, listed_jobs)[0]

    def add_sessions(self, home: Path, run_counts: list[int], jobs: int = 0) -> list[str]:
        """Returns their ids. With `jobs`, a session that has only those comes first."""
        with (
            # A new signing key is noted in Jupyter's data folder, which must not be the user's.
            mock.patch.dict(os.environ, JUPYTER_DATA_DIR=str(home / "data")),
            contextlib.closing(Store(self._home / STATE_DIR)) as source,
            contextlib.closing(Store(home / STATE_DIR)) as target,
        ):
            real_runs = list(source.finished_runs(self._session_id))
            mixed = itertools.cycle(real_runs)
            shares: list[Iterable[RunRecord]] = [[real_runs[-1]] * jobs] if jobs else []
            shares += [itertools.islice(mixed, count) for count in run_counts]
            session_ids = [self._copy_session(source, target, home, share) for share in shares]
            asyncio.run(_write_notebooks(target, home, session_ids))
        return session_ids

    def _copy_session(
        self, source: Store, target: Store, home: Path, runs: Iterable[RunRecord]
    ) -> str:
        old = self._session_id
        row = source.session(old)
        assert row
        new = _new_id(old)
        # The notebook's name holds only the id's last part.
        target.save_session(_with_new_ids(row.record, {old.split("-")[1]: new.split("-")[1]}))
        for run in runs:
            copy = _with_new_ids(run, {old: new, run.run_id: _new_id(run.run_id)})
            target.add_run(copy, source.code(run.run_id))
            target.save_run(copy)
            for origin, destination in (
                (source.files_of(old, run.run_id), target.files_of(new, copy.run_id)),
                (_attachments(self._home, run), _attachments(home, copy)),
            ):
                if origin.exists():
                    shutil.copytree(origin, destination)
        return new


async def _write_notebooks(store: Store, home: Path, session_ids: list[str]) -> None:
    """Without this the server would write them as it starts, as it does after a crash."""
    folder = Folder(home / "project" / "agent-notebooks")
    notebooks = NotebookWriter(store, folder, logging.getLogger(__name__), lambda _: None)
    for session_id in session_ids:
        notebooks.changed(session_id)
        await notebooks.release(session_id)
    expect(not store.stale_notebooks(), "A notebook was not written.")


def _attachments(home: Path, run: RunRecord) -> Path:
    return home / "project" / "agent-workspace" / artifact_dir(run.session_id, run.run_id)


def _new_id(identifier: str) -> str:
    kind, digits = identifier.split("-")
    return f"{kind}-{secrets.token_hex(len(digits) // 2)}"


def _with_new_ids(record: Record, names: dict[str, str]) -> Record:
    stored = record.model_dump_json()
    for old, new in names.items():
        stored = stored.replace(old, new)
    return record.model_validate_json(stored)
