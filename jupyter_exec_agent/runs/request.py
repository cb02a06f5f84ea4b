"""What a caller asks to run, and the `execute_request` message that carries it to a kernel."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import PurePath, PurePosixPath
from typing import Any

from ..inkernel.protocol import KEY, RestoreSetup, RunSetup
from ..models import CellOrigin
from ..record.records import RestoreRecord, RunRecord
from ..settings import ExecAgentSettings
from ..workspace.folder import Folder
from ..workspace.layout import artifact_dir
from ..workspace.workspace import Workspace
from .output.collector import max_result_bytes
from .output.summaries import SUMMARY_FILES


@dataclass(frozen=True)
class RestoreRequest:
    """A checkpoint that a run restores: what is recorded of it, and what the kernel is told."""

    record: RestoreRecord
    setup: RestoreSetup
    by_person: bool
    revert_files: Callable[[str], Awaitable[None]] | None = None
    """Is called with the run's id once the variables are back."""


@dataclass(frozen=True)
class CellRequest:
    """The cell of a person's notebook that a run executes, in that notebook's folder."""

    origin: CellOrigin
    on_output: Callable[[str, dict[str, Any]], None] = lambda kind, content: None
    """Is called with each output message that comes before the run ends."""


@dataclass(frozen=True)
class RunRequest:
    """Code to run, and the caller's options for it."""

    code: str
    language: str | None = None
    description: str | None = None
    user: str | None = None
    background: bool = False
    timeout_secs: float | None = None
    profile: str | None = None
    cwd: str | None = None
    max_output_bytes: int | None = None
    result_variable: str | None = None
    idempotency_key: str | None = None
    restore: RestoreRequest | None = None
    """The code is then only a comment."""
    cell: CellRequest | None = None

    @property
    def carries_variables(self) -> bool:
        """Whether it restores them in a replaced kernel, and so must go before any queued run."""
        return self.restore is not None and self.restore.record.for_access


def execute_request(
    request: RunRequest,
    record: RunRecord,
    settings: ExecAgentSettings,
    workspace: Workspace,
    start_folder: Folder,
    *,
    clean: bool,
    remote_workspace: str | None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The message's content and metadata.

    The run's set-up travels in the metadata, so a run takes one round trip.
    """
    if record.actor == "human" and not request.restore:
        # Only a replay sends a person's code. It had no set-up the first time, so it gets none.
        return _content(request.code), {}
    root = PurePosixPath(remote_workspace) if remote_workspace else workspace.root
    start = root if remote_workspace else start_folder.root
    cwd = None
    if request.cwd:
        cwd = str(start / start_folder.relative(start_folder.resolve(request.cwd)))
    setup: RunSetup = {
        "env": _environment(record, root),
        "workspace": str(start),
        "cwd": cwd,
        "clean": clean,
        "result_variable": request.result_variable,
        "max_result_bytes": max_result_bytes(record),
    }
    if request.restore:
        setup["restore"] = request.restore.setup
    copied_from = request.restore.record.from_notebook if request.restore else None
    notebook = request.cell.origin.path if request.cell else copied_from
    if notebook and not remote_workspace:
        is_start = bool(request.cell and request.cell.origin.is_start)
        path = str(workspace.start_folder(True).root / notebook)
        setup["notebook"] = {"path": path, "is_start": is_start}
    if remote_workspace:
        setup["list_files"] = settings.artifact_max_files_per_run + len(SUMMARY_FILES)
    if record.language == "shell":
        # The script is not the cell's text, because IPython would transform it.
        setup["script"] = request.code
        return _content("%%bash\n:"), {KEY: setup}
    return _content(request.code), {KEY: setup}


def _content(code: str) -> dict[str, Any]:
    return {
        "code": code,
        "silent": False,
        "store_history": True,
        "user_expressions": {},
        "allow_stdin": False,
        "stop_on_error": False,
    }


def _environment(record: RunRecord, root: PurePath) -> dict[str, str]:
    """The variables that tell code which run it is, and where its files go."""
    folder = root / artifact_dir(record.session_id, record.run_id)
    env = {"EXEC_RUN_ID": record.run_id}
    # Each alias is a second released name for the same value, which scripts may rely on.
    for name, alias, value in (
        ("EXEC_SESSION_ID", "AGENT_ID", record.session_id),
        ("EXEC_OUTPUT_DIR", "SCRIPTHUT_OUTPUT_DIR", folder),
        ("EXEC_TASK_SUMMARY", "SCRIPTHUT_TASK_SUMMARY", folder / SUMMARY_FILES["task"]),
        ("EXEC_SESSION_SUMMARY", "SCRIPTHUT_RUN_SUMMARY", folder / SUMMARY_FILES["session"]),
    ):
        env[name] = env[alias] = str(value)
    return env
