"""A notebook read back as the runs that it records. It may come from anyone."""

import json
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, Field

from ...errors import InvalidArgument
from ...models import Actor, RunError, RunStatus, ToolUse
from ...outputs.bounds import one_line, strict_json
from ...record import seals
from ...record.cells import FORMAT, Node

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,64}$")]  # ids become folders' names
# Errors that ended a run from outside its code.
_CUT_SHORT = {"KernelDied", "ServerCrashed", "MemoryLimit", "ProcessLimit", "InternalError"}


class Environment(BaseModel):
    interpreter: str = ""
    packages: dict[str, str] = {}
    git_commit: str | None = None
    project_dir: str = ""
    workspace_dir: str = ""
    remote_workspace_dir: str = ""

    def differences(self, here: Node) -> list[str]:
        """What a reader should know when a replay's results differ."""
        notes = [
            f"Recorded with {label}{then}, replayed with {label}{now}."
            for label, then, now in (
                ("", self.interpreter, here["interpreter"]),
                ("commit ", self.git_commit, here["git_commit"]),
            )
            if then and now and then != now
        ]
        changed = [
            f"{name} {version} → {here['packages'].get(name, 'missing')}"
            for name, version in self.packages.items()
            if here["packages"].get(name) != version
        ]
        notes += [f"{len(changed)} package(s) differ: {', '.join(changed)}"] * bool(changed)
        return [one_line(note, 600) for note in notes]


class RecordedSession(BaseModel):
    format: Annotated[int, Field(le=FORMAT)]
    view: str
    session_id: Id
    language: str
    kernel_name: str
    cwd: str
    env_names: list[str]
    clean: bool
    environment: Environment


class RecordedFile(BaseModel):
    path: str
    sha256: str


class RecordedRun(BaseModel):
    run_id: Id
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
    attachments: list[RecordedFile]
    tools: list[ToolUse] = []
    gaps: list[Node] = []

    def why_skipped(self, session: RecordedSession) -> str | None:
        if self.started_at is None:
            return "It never started."
        if self.status not in ("completed", "failed"):
            return f"It was cut short, or had not ended: {self.status}."
        lost = self.state_lost and not session.clean
        if self.error and (lost or self.error.type in _CUT_SHORT):
            return f"It was cut short: {one_line(self.error.type)}."
        if self.tools:  # calling them again could send a message or change a database twice
            names = ", ".join(tool.name for tool in self.tools)
            return one_line(f"It called tools, whose answers are not recorded: {names}.")
        return None


class RecordedCell(BaseModel):
    number: int
    source: str
    outputs: list[dict[str, Any]]
    run: RecordedRun | None
    """None for a cell that was not a run, such as the clean view's set-up."""


class Recorded(BaseModel):
    session: RecordedSession
    cells: list[RecordedCell]


def read(data: bytes) -> Recorded:
    if data.startswith(b"PK"):
        raise InvalidArgument("This is a zip file.", "Unpack it, and give the notebook in it.")
    try:
        notebook = strict_json(json.loads(data))
        numbered = enumerate(notebook["cells"], start=1)
        return Recorded(
            session=notebook["metadata"]["exec_agent"],
            cells=[_cell(number, cell) for number, cell in numbered if cell["cell_type"] == "code"],
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InvalidArgument(
            f"This is not a recorded notebook: {type(error).__name__}: {one_line(str(error))}",
            "Give the .ipynb of an agent's session, from this release or an older one.",
        ) from None


def _cell(number: int, cell: Node) -> RecordedCell:
    return RecordedCell(
        number=number,
        source=seals.joined(cell["source"]),
        outputs=seals.joined_outputs(cell["outputs"]),
        run=cell["metadata"].get("exec_agent"),
    )
