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
from jupyter_exec_agent.workspace.workspace import artifact_dir

from .connection import expect
from .contenders import OursOverRest
from .contenders.ours import API
from .server import STATE

_SVG = "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>"
_DRAWING = f'display({{"image/svg+xml": "{_SVG}"}}, raw=True)'
_ORDINARY = ["x = 1", "x + 1", "import json", "y = [x] * 9", "y", "len(y)", "print(y)", "1 / 0"]
Record = TypeVar("Record", bound=BaseModel)


class Stock:
    """One real session, whose last run is a job with an attachment, and so is in every list."""

    def __init__(self, ours: OursOverRest) -> None:
        session = ours.open()
        with contextlib.closing(ours.server.connect()) as http:
            path = f"{API}/sessions/{session.id}"
            for code in _ORDINARY:
                http.call("POST", f"{path}/runs", {"code": code})
            job = http.call("POST", f"{path}/jobs", {"code": _DRAWING})
            job = http.call("GET", f"{API}/runs/{job['run_id']}?wait_secs=45")
            expect(job["attachments"], job)
        session.close()
        ours.server.shut_down()
        self._home, self._session_id = ours.home, session.id

    def fill(self, home: Path, sessions: int, runs: int, listed_runs: int) -> str:
        """Returns the oldest session, which has `listed_runs` jobs. The others share the rest."""
        with (
            # A new signing key is noted in Jupyter's data folder, which must not be the user's.
            mock.patch.dict(os.environ, JUPYTER_DATA_DIR=str(home / "data")),
            contextlib.closing(Store(self._home / STATE)) as source,
            contextlib.closing(Store(home / STATE)) as target,
        ):
            real = list(source.finished_runs(self._session_id))
            mixed = itertools.cycle(real)
            each, more = divmod(runs - listed_runs, sessions - 1)
            made = [self._copy_session(source, target, home, [real[-1]] * listed_runs)]
            for number in range(sessions - 1):
                share = itertools.islice(mixed, each + (number < more))
                made.append(self._copy_session(source, target, home, share))
            asyncio.run(_write_notebooks(target, home, made))
        return made[0]

    def _copy_session(
        self, source: Store, target: Store, home: Path, runs: Iterable[RunRecord]
    ) -> str:
        row, old = source.session(self._session_id), self._session_id
        assert row
        new = _another(old)
        # The notebook's name holds only the id's last part.
        target.save_session(_renamed(row.record, {old.split("-")[1]: new.split("-")[1]}))
        for run in runs:
            copy = _renamed(run, {old: new, run.run_id: _another(run.run_id)})
            target.add_run(copy, source.code(run.run_id))
            target.save_run(copy)
            for origin, place in (
                (source.files_of(old, run.run_id), target.files_of(new, copy.run_id)),
                (_attachments(self._home, run), _attachments(home, copy)),
            ):
                if origin.exists():
                    shutil.copytree(origin, place)
        return new


async def _write_notebooks(store: Store, home: Path, session_ids: list[str]) -> None:
    """Or else the server would write them as it starts, as it does after a crash."""
    folder = Folder(home / "project" / "agent-notebooks")
    notebooks = NotebookWriter(store, folder, logging.getLogger(__name__), lambda _: None)
    for session_id in session_ids:
        notebooks.changed(session_id)
        await notebooks.release(session_id)
    expect(not store.stale_notebooks(), "A notebook was not written.")


def _attachments(home: Path, run: RunRecord) -> Path:
    return home / "project" / "agent-workspace" / artifact_dir(run.session_id, run.run_id)


def _another(identifier: str) -> str:
    kind, digits = identifier.split("-")
    return f"{kind}-{secrets.token_hex(len(digits) // 2)}"


def _renamed(record: Record, names: dict[str, str]) -> Record:
    stored = record.model_dump_json()
    for old, new in names.items():
        stored = stored.replace(old, new)
    return record.model_validate_json(stored)
