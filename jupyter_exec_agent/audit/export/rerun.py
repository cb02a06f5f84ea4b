"""Plans the code that runs a session again from the top, for the clean view and the script."""

import json
import posixpath
from dataclasses import dataclass

from ...record.cells import cell_source
from ...record.records import RunRecord, SessionRecord
from . import partial_cells, setup_cell
from .snapshot import Snapshot

_EDIT_AGAIN = """\
# The agent edited this file. If it is as it was then, it is edited again.
def _edit(path, sha256, old, new):
    import hashlib, os, pathlib

    file = pathlib.Path(os.environ["EXEC_WORKSPACE"], path)
    if file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == sha256:
        file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


_edit(
    {path!r},
    {sha256!r},
    {old!r},
    {new!r},
)"""


@dataclass
class RerunStep:
    """A recorded run, and the code that takes its place when the session is run again."""

    record: RunRecord
    recorded_code: str
    source: str | None = None
    """The code to run. None if the run is left out."""
    after_restart: bool = False
    """Whether the steps before it ran in another interpreter, whose state must be cleared."""


def plan_rerun(snapshot: Snapshot) -> list[RerunStep]:
    steps = [RerunStep(record, snapshot.store.code(record.run_id)) for record in snapshot.runs]
    _choose_sources(steps, snapshot.session)
    _mark_restarts(steps, restarts_every_run=snapshot.session.clean)
    return steps


def setup_source(snapshot: Snapshot, steps: list[RerunStep]) -> str:
    """The code that must run before these steps. It is empty for an unknown language."""
    if not snapshot.is_python:
        return setup_cell.change_folder_code(snapshot.session, snapshot.workspace_dir)
    sources = [step.source for step in steps if step.source]
    if any(step.after_restart for step in steps):
        sources.append(setup_cell.START_AFRESH)
    return setup_cell.python_setup_code(snapshot.session, snapshot.workspace_dir, sources)


def _choose_sources(steps: list[RerunStep], session: SessionRecord) -> None:
    """Keep each completed run, and the part of any other that later steps depend on.

    Restores are left out, together with the runs that they undid, which has the same effect.
    This is a liveness analysis, so it goes from the last step to the first.
    """
    needed_names: set[str] = set()
    for step in reversed(steps):
        record = step.record
        source = None
        if record.edit and record.status == "completed" and session.language in ("python", "shell"):
            step.source = _EDIT_AGAIN.format(**record.edit.model_dump())
        if record.undone_by or record.file_action:
            continue
        if record.restore and record.restore.from_notebook and record.restore.is_done:
            names = ", ".join(record.restore.names)
            source = f"{step.recorded_code}\n# That cannot be repeated. Set these here: {names}"
        elif record.status == "completed" and not record.restore:
            source = cell_source(record, step.recorded_code)
        elif record.language == "python" and needed_names and not record.restore:
            part = partial_cells.part_that_ran(record, step.recorded_code)
            if partial_cells.affects_any(part, needed_names):
                source = part
        if source:
            if record.language == "python":
                needed_names = partial_cells.names_needed_before(source, needed_names)
            source = _with_magics(record, session, source)
        step.source = source
        if record.step.starts_afresh:
            needed_names = set()


def _with_magics(record: RunRecord, session: SessionRecord, source: str) -> str:
    """Add the set-up cell's magics for what a stock kernel would do differently."""
    if any(notice.code == "exited" for notice in record.notices):
        source = f"{setup_cell.UNTIL_EXIT}\n{source}"
    if record.used_own_loop:
        source = f"{setup_cell.OWN_LOOP}\n{source}"
    if record.cell:
        folder = setup_cell.from_project(session, posixpath.dirname(record.cell.path))
        source = f"{setup_cell.IN_FOLDER} {json.dumps(folder)}\n{source}"
    if record.cwd:
        folder = setup_cell.from_workspace(session, record.cwd)
        source = f"{setup_cell.IN_FOLDER} {json.dumps(folder)}\n{source}"
    return source


def _mark_restarts(steps: list[RerunStep], restarts_every_run: bool) -> None:
    has_state = False
    has_restarted = False
    for step in steps:
        if restarts_every_run or (step.record.step.starts_afresh and not step.record.undone_by):
            has_restarted = True
        if step.source is not None:
            step.after_restart = has_state and has_restarted
            has_state = True
            has_restarted = False
