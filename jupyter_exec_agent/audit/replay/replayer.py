"""Runs a recorded notebook again, confined, in a scratch copy of its workspace.

It belongs in a process of its own, never in the server's.
"""

import asyncio
import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.multikernelmanager import AsyncMultiKernelManager
from pydantic import BaseModel

from ...errors import ExecAgentError
from ...kernels.factory import KernelFactory
from ...kernels.provisioner import remove_folder
from ...models import Replay, ReplayedCell
from ...models.audit import Outcome
from ...models.base import now
from ...outputs.bounds import one_line
from ...record import environment
from ...record.cells import SHELL_MAGIC
from ...record.records import RunRecord
from ...runs.output.attachments import RunFiles
from ...runs.output.collector import OutputCollector
from ...runs.request import prepare
from ...runs.state import LiveRun, Request
from ...sandbox.confinement import Confinement
from ...settings import ExecAgentSettings
from ...workspace.folder import Folder
from ...workspace.workspace import Workspace, artifact_dir
from . import scratch
from .attempt import Attempt
from .interpreter import Interpreter
from .original_paths import OriginalPaths, workspace_in_project
from .recorded import Recorded, RecordedCell, RecordedRun

_LATE_SECS = 5


class Plan(BaseModel):
    """What a replay needs besides the notebook. All of it comes from the user, or their server."""

    project: Path | None
    workspace: Path | None
    settings: dict[str, Any]
    """Traits of `ExecAgentApp`."""
    secrets: list[Path]
    notebook_dir: Path | None = None
    """If it is an unpacked zip, it has the recorded attachments."""
    env: dict[str, str] = {}
    timeout_secs: float | None = None
    """For one cell. By default, ten times what it took, and at least a minute."""


async def replay(recorded: Recorded, plan: Plan, on_progress: Callable[[Replay], None]) -> Replay:
    folder = Path(tempfile.mkdtemp(prefix="replay-")).resolve()
    try:
        return await _Replayer(recorded, plan, folder, on_progress).run()
    finally:
        remove_folder(folder)


class _Replayer:
    def __init__(
        self, recorded: Recorded, plan: Plan, folder: Path, on_progress: Callable[[Replay], None]
    ) -> None:
        self._recorded, self._session, self._plan = recorded, recorded.session, plan
        self._on_progress = on_progress
        self._found = Replay(total=sum(cell.run is not None for cell in recorded.cells))
        self._outcomes: dict[int, ReplayedCell] = {}
        self._attempts: dict[str, Attempt] = {}  # of the present interpreter
        self._interpreter: Interpreter | None = None
        self._after_a_skip = False
        on_progress(self._found)

        original = OriginalPaths(plan.project, plan.workspace)
        relative = workspace_in_project(self._session.model_dump())
        paths, readable = scratch.build(folder, original, relative, plan.secrets)
        self._settings = settings = ExecAgentSettings(**plan.settings)
        # What the session could write to, the replay may only read.
        granted = (
            (plan.project or Path.cwd()) / Path(path).expanduser()
            for path in (*settings.read_paths, *settings.write_paths)
        )
        settings.read_paths, settings.write_paths = [*map(str, (*granted, *readable))], []
        confinement = Confinement(settings, paths, map(str, plan.secrets))
        self._paths, self._workspace = paths, Workspace(paths, confinement.secrets)
        self._originals = Folder(folder / "originals")
        self._kernels = AsyncMultiKernelManager(
            connection_dir=str(paths.state), kernel_spec_manager=KernelSpecManager()
        )
        self._kernel_factory = KernelFactory(self._kernels, settings, paths, confinement)

        was = self._session.environment
        self._into_scratch = {was.project_dir: str(paths.root)}
        self._into_scratch[was.workspace_dir] = str(paths.workspace)
        if len(was.remote_workspace_dir) > 1:
            self._into_scratch[was.remote_workspace_dir] = str(paths.workspace)
        self._from_scratch = {copy: then for then, copy in self._into_scratch.items() if then}
        # A session that went on after its project was moved names the new place too.
        for present, copy in ((plan.project, paths.root), (plan.workspace, paths.workspace)):
            if present and str(copy) in self._from_scratch:
                self._into_scratch.setdefault(str(present), str(copy))
                self._from_scratch.setdefault(str(present), self._from_scratch[str(copy)])

    async def run(self) -> Replay:
        found = self._found
        if self._plan.workspace is None:
            found.notes.append("No workspace was found, so it starts in an empty one.")
        if self._session.environment.remote_workspace_dir:
            found.notes.append("The session ran on a remote kernel. This replay is local.")
        if unset := [name for name in self._session.env_names if name not in self._plan.env]:
            found.notes.append(one_line(f"The session's variables are not set: {', '.join(unset)}"))
        try:
            for cell in self._recorded.cells:
                await self._take(cell)
            await self._end_interpreter()
        finally:
            if self._interpreter:
                await self._interpreter.close()
            await self._kernels.shutdown_all(now=True)
            self._kernel_factory.remove_runtime_files()
        found.status, found.reproduced = "completed", not (found.differs or found.fails)
        found.cells = [self._outcomes[number] for number in sorted(self._outcomes)]
        return found

    async def _take(self, cell: RecordedCell) -> None:
        run, is_audit = cell.run, self._session.view == "audit"
        if run and run.fresh_kernel and is_audit:  # the clean view has cells of its own for this
            await self._end_interpreter()
        if run and (why := run.why_skipped(self._session)):
            self._after_a_skip |= run.started_at is not None
            self._report(cell, "skipped", why)
            return
        if self._interpreter and self._interpreter.kernel.exited.done():
            await self._end_interpreter()
        interpreter = self._interpreter or await self._start_interpreter()
        capture = self._capture(cell)
        code, metadata = self._request(cell, capture)
        began = now()
        await interpreter.execute(
            LiveRun(Request(code), capture, self._timeout_secs(run)), metadata
        )
        if run:
            attempt = Attempt(cell, run, capture, self._from_scratch, (began, now()))
            self._attempts[run.run_id] = attempt
            originals = [self._originals]
            if self._plan.notebook_dir:
                originals.append(Folder(self._plan.notebook_dir))
            attempt.compare_files(originals, self._workspace)
            interpreter.changed.discard(run.run_id)
            self._report(cell, *attempt.verdict())
        elif error := capture.record.error:
            self._found.total += 1
            self._report(cell, "fails", one_line(f"{error.type}: {error.message}", 1000))

    def _request(self, cell: RecordedCell, capture: OutputCollector) -> tuple[str, dict[str, Any]]:
        run, code = cell.run, scratch.repoint(cell.source, self._into_scratch)
        if run and run.actor == "human":  # a person's console sends no set-up
            return code, {}
        if capture.record.language == "shell":
            code = code.removeprefix(SHELL_MAGIC)
        cwd = run.cwd if run and self._session.view == "audit" else None
        request = Request(code, cwd=cwd)
        return prepare(request, capture, self._workspace, self._session.clean)

    def _capture(self, cell: RecordedCell) -> OutputCollector:
        run = cell.run
        record = RunRecord(
            run_id=run.run_id if run else f"cell-{cell.number}",
            session_id=self._session.session_id,
            first_line="",
            # In the clean view, shell code goes through the set-up cell's own %%bash.
            language=run.language if run and self._session.view == "audit" else "",
            actor=run.actor if run else "agent",
            isolation="",
            max_output_bytes=run.max_output_bytes if run else self._settings.max_output_bytes,
        )
        # The run must find its attachments' folder empty, as it did the first time.
        artifacts = artifact_dir(record.session_id, record.run_id)
        with contextlib.suppress(ExecAgentError):
            for path, _ in self._workspace.walk(artifacts):
                with self._workspace.open(path) as old, self._originals.replace(path) as kept:
                    shutil.copyfileobj(old, kept)
            self._workspace.remove(artifacts)
        folder = self._paths.state / str(cell.number)
        return OutputCollector(RunFiles(self._settings, self._workspace, record, folder))

    def _timeout_secs(self, run: RecordedRun | None) -> float:
        took = run and run.started_at and run.finished_at and run.finished_at - run.started_at
        usual = max(60, 10 * took.total_seconds() if took else 0)
        return self._plan.timeout_secs or min(usual, self._settings.max_wall_secs)

    async def _start_interpreter(self) -> Interpreter:
        session, kernel_factory = self._session, self._kernel_factory
        spec = (await kernel_factory.specs.all()).get(session.kernel_name)
        is_here = spec and not kernel_factory.specs.elsewhere(spec)  # a replay is confined
        _, name, _ = await kernel_factory.specs.choose(
            "local", session.language, session.kernel_name if is_here else None
        )
        env = dict(self._plan.env)
        if session.view != "audit":  # for the clean view's set-up cell
            env["EXEC_WORKSPACE"] = str(self._paths.workspace)
        config = await kernel_factory.config(name, self._workspace.resolve(session.cwd), env)
        kernel = await kernel_factory.start(config)
        self._interpreter = Interpreter(kernel, self._kernels.get_kernel(kernel.id), self._settings)
        if self._found.isolation is None:
            self._found.isolation = config.isolation.description
            here = await environment.describe(self._paths, kernel.info, kernel.query)
            here["git_commit"] = self._plan.project and environment.commit(self._plan.project)
            self._found.notes += session.environment.differences(here)
        await self._interpreter.connect()
        return self._interpreter

    async def _end_interpreter(self) -> None:
        """A later cell, or a thread, may have added to a cell's output since it was judged."""
        self._after_a_skip = False
        interpreter, deadline = self._interpreter, time.monotonic() + _LATE_SECS
        while interpreter:
            changed, interpreter.changed = interpreter.changed, set()
            for attempt in filter(None, map(self._attempts.get, changed)):
                await interpreter.settle(attempt.capture)
                if self._outcomes[attempt.cell.number].outcome != "fails":
                    self._report(attempt.cell, *attempt.verdict())
            if time.monotonic() > deadline or not any(
                self._outcomes[attempt.cell.number].outcome == "differs"
                and not attempt.run.error
                and attempt.may_be_early()
                for attempt in self._attempts.values()
            ):
                await interpreter.close()
                break
            await asyncio.sleep(0.1)
        self._interpreter, self._attempts = None, {}

    def _report(self, cell: RecordedCell, outcome: Outcome, detail: str) -> None:
        found, run = self._found, cell.run
        if earlier := self._outcomes.get(cell.number):
            setattr(found, earlier.outcome, getattr(found, earlier.outcome) - 1)
        setattr(found, outcome, getattr(found, outcome) + 1)
        if outcome == "fails" and self._after_a_skip:
            detail += "\nIt may rely on an earlier run that was skipped."
        first_line = cell.source.removeprefix(SHELL_MAGIC).lstrip().partition("\n")[0]
        self._outcomes[cell.number] = ReplayedCell(
            cell=cell.number,
            run_id=run.run_id if run else "",
            description=one_line((run and run.description) or first_line, 120),
            outcome=outcome,
            detail=detail,
        )
        found.done = len(self._outcomes)
        self._on_progress(found)
