"""Parses a notebook back into the session and runs that it records. The file is not trusted."""

import json
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, Field

from ...errors import InvalidArgument
from ...models import Actor, CellOrigin, MissingVariable, RunError, RunStatus, ToolUse
from ...outputs.bounds import one_line, strict_json
from ...record.cells import Node
from ...record.digests import join_lines, normalize_outputs
from ...record.lineage import Lineage, Step
from ...record.metadata import FORMAT_VERSION
from ...record.records import EditRecord

# An id becomes the name of a folder, so it must not be able to form a path.
_SafeId = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,64}$")]
_MAX_NOTE_LENGTH = 600
# Errors that end a run from outside its code.
_EXTERNAL_ERRORS = {"KernelDied", "ServerCrashed", "MemoryLimit", "ProcessLimit", "InternalError"}


class RecordedEnvironment(BaseModel):
    """The interpreter, packages and folders that a session had."""

    interpreter: str = ""
    packages: dict[str, str] = {}
    git_commit: str | None = None
    project_dir: str = ""
    workspace_dir: str = ""
    remote_workspace_dir: str = ""

    def differences(self, current: Node) -> list[str]:
        """Notes on how the replay's environment differs, which may explain differing results."""
        notes = []
        for label, recorded, replayed in (
            ("", self.interpreter, current["interpreter"]),
            ("commit ", self.git_commit, current["git_commit"]),
        ):
            if recorded and replayed and recorded != replayed:
                notes.append(f"Recorded with {label}{recorded}, replayed with {label}{replayed}.")
        changed = [
            f"{name} {version} → {current['packages'].get(name, 'missing')}"
            for name, version in self.packages.items()
            if current["packages"].get(name) != version
        ]
        if changed:
            notes.append(f"{len(changed)} package(s) differ: {', '.join(changed)}")
        return [one_line(note, _MAX_NOTE_LENGTH) for note in notes]


class RecordedSession(BaseModel):
    """The part of a notebook's `exec_agent` metadata that a replay needs."""

    format: Annotated[int, Field(le=FORMAT_VERSION)]
    view: str
    session_id: _SafeId
    language: str
    kernel_name: str
    cwd: str
    project: bool = False
    project_environment: str | None = None
    env_names: list[str]
    clean: bool
    environment: RecordedEnvironment


class RecordedAttachment(BaseModel):
    """A file that a run attached: its path in the workspace, and its hash at the time."""

    path: str
    sha256: str


class RecordedRestore(BaseModel):
    """The state that a restore brought back, and what it lacked."""

    after_run_id: str | None
    is_done: bool
    missing: list[MissingVariable]
    from_notebook: str | None = None


class RecordedRun(BaseModel):
    """The part of a cell's `exec_agent` metadata that a replay needs."""

    run_id: _SafeId
    status: RunStatus
    description: str | None
    language: str
    actor: Actor
    cwd: str | None
    started_at: AwareDatetime | None
    finished_at: AwareDatetime | None
    fresh_kernel: bool
    state_lost: bool
    max_output_bytes: int
    error: RunError | None
    attachments: list[RecordedAttachment]
    tools: list[ToolUse] = []
    hosts: list[str] = []
    grants: list[str] = []
    gaps: list[Node] = []
    restore: RecordedRestore | None = None
    file_action: str | None = None
    edit: EditRecord | None = None
    cell: CellOrigin | None = None
    inherited_from: _SafeId | None = None

    @property
    def step(self) -> Step:
        if self.restore and self.restore.is_done and not self.restore.from_notebook:
            return Step(self.run_id, self.fresh_kernel, True, self.restore.after_run_id)
        return Step(self.run_id, self.fresh_kernel)

    def why_skipped(self, session: RecordedSession) -> str | None:
        """Why this run must not be replayed, or None if it can be."""
        if self.started_at is None:
            return "It never started."
        if self.restore and self.restore.from_notebook:
            source = f"the live kernel of {self.restore.from_notebook}"
            return one_line(f"It cannot be reproduced: it copied variables from {source}.")
        if self.restore:
            return None if self.restore.is_done else "It is a restore that did not take effect."
        if self.status not in ("completed", "failed"):
            return f"It did not run to its end: its status is {self.status}."
        lost_state = self.state_lost and not session.clean
        if self.error and (lost_state or self.error.type in _EXTERNAL_ERRORS):
            return f"It was cut short: {one_line(self.error.type)}."
        if self.tools:  # calling them again could send a message or change a database twice
            names = ", ".join(tool.name for tool in self.tools)
            return one_line(f"It called tools, whose answers are not recorded: {names}.")
        if self.hosts:
            hosts = ", ".join(self.hosts)
            return one_line(f"It needed hosts that a replay does not grant: {hosts}.")
        return None


class RecordedCell(BaseModel):
    """A code cell, with its recorded outputs."""

    number: int
    """Its position among all the notebook's cells, from 1."""
    source: str
    outputs: list[dict[str, Any]]
    run: RecordedRun | None
    """None for a cell that was not a run, such as the clean view's set-up."""


class Recorded(BaseModel):
    """A session's notebook, reduced to its metadata and its code cells."""

    session: RecordedSession
    cells: list[RecordedCell]

    def lineage(self) -> Lineage:
        runs = (cell.run for cell in self.cells if cell.run)
        return Lineage(run.step for run in runs if run.started_at and not run.file_action)


def read(data: bytes) -> Recorded:
    """Parse a notebook file, or raise `InvalidArgument`."""
    if data.startswith(b"PK"):
        raise InvalidArgument("This is a zip file.", "Unpack it, and give the notebook in it.")
    try:
        notebook = strict_json(json.loads(data))
        numbered = enumerate(notebook["cells"], start=1)
        return Recorded(
            session=notebook["metadata"]["exec_agent"],
            cells=[
                _parse_cell(number, cell)
                for number, cell in numbered
                if cell["cell_type"] == "code"
            ],
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InvalidArgument(
            f"This is not a recorded notebook: {type(error).__name__}: {one_line(str(error))}",
            "Give the .ipynb of an agent's session, from this release or an older one.",
        ) from None


def _parse_cell(number: int, cell: Node) -> RecordedCell:
    return RecordedCell(
        number=number,
        source=join_lines(cell["source"]),
        outputs=normalize_outputs(cell["outputs"]),
        run=cell["metadata"].get("exec_agent"),
    )
