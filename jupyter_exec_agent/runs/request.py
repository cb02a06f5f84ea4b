"""Sends a run's code to its kernel. The run's set-up rides on the request's metadata."""

from pathlib import PurePath, PurePosixPath
from typing import Any

from ..inkernel import KEY
from ..kernels.kernel import Kernel
from ..record.records import RunRecord
from ..workspace.workspace import Workspace, artifact_dir
from .output.attachments import SUMMARY_FILES
from .output.collector import OutputCollector
from .state import Request


def send(
    kernel: Kernel, request: Request, capture: OutputCollector, workspace: Workspace, clean: bool
) -> None:
    """The request's id is the run's id, so output finds its run however late it comes."""
    code, metadata = prepare(request, capture, workspace, clean, kernel.workspace)
    content = {"code": code, "silent": False, "store_history": True, "user_expressions": {}}
    content |= {"allow_stdin": False, "stop_on_error": False}
    kernel.connection.send("shell", "execute_request", capture.record.run_id, content, metadata)


def prepare(
    request: Request,
    capture: OutputCollector,
    workspace: Workspace,
    clean: bool,
    remote: str | None = None,
) -> tuple[str, dict[str, Any]]:
    """The code and the metadata of the run's request. `remote` is a remote kernel's workspace."""
    record, root = capture.record, PurePosixPath(remote) if remote else workspace.root
    setup: dict[str, Any] = {
        "env": _environment(record, root),
        "workspace": str(root),
        "cwd": request.cwd and str(root / workspace.relative(workspace.resolve(request.cwd))),
        "clean": clean,
        "result_variable": request.result_variable,
        "max_result_bytes": capture.result_bytes,
    }
    if remote:
        most = capture.files.settings.artifact_max_files_per_run
        setup["list_files"] = most + len(SUMMARY_FILES)
    if record.language == "shell":
        return "%%bash\n:", {KEY: {**setup, "script": request.code}}
    return request.code, {KEY: setup}


def _environment(record: RunRecord, root: PurePath) -> dict[str, str]:
    folder = root / artifact_dir(record.session_id, record.run_id)
    env = {"EXEC_RUN_ID": record.run_id}
    for ours, theirs, value in (
        ("EXEC_SESSION_ID", "AGENT_ID", record.session_id),
        ("EXEC_OUTPUT_DIR", "SCRIPTHUT_OUTPUT_DIR", folder),
        ("EXEC_TASK_SUMMARY", "SCRIPTHUT_TASK_SUMMARY", folder / SUMMARY_FILES["task"]),
        ("EXEC_SESSION_SUMMARY", "SCRIPTHUT_RUN_SUMMARY", folder / SUMMARY_FILES["session"]),
    ):
        env[ours] = env[theirs] = str(value)
    return env
