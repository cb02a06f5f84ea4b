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
from ...kernels.project import ProjectRequest
from ...kernels.runtime_files import remove_folder
from ...models import Replay
from ...models.base import now
from ...outputs.bounds import one_line
from ...record import environment
from ...record.cells import SHELL_MAGIC
from ...record.records import RunRecord
from ...runs.request import CellRequest, RunRequest
from ...sandbox.confinement import Confinement
from ...settings import ExecAgentSettings, Paths
from ...workspace.folder import Folder
from ...workspace.layout import artifact_dir
from ...workspace.workspace import Workspace
from . import scratch
from .attempt import Attempt
from .interpreter import Interpreter
from .no_network import refuse_all_hosts
from .original_paths import OriginalPaths, workspace_in_project
from .recorded import Recorded, RecordedCell, RecordedRun, RecordedSession
from .report import ReplayReport

# How long to wait for a thread's late output, before a cell that lacks it is said to differ.
_LATE_OUTPUT_SECS = 5
_MIN_TIMEOUT_SECS = 60
_TIMEOUT_FACTOR = 10
_FILE_RUN_REASON = "It changed files without code. A replay has the files as they are now."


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
    report = ReplayReport(sum(cell.run is not None for cell in recorded.cells), on_progress)
    folder = Path(tempfile.mkdtemp(prefix="replay-")).resolve()
    try:
        await _Replayer(recorded, plan, folder, report).run()
    finally:
        remove_folder(folder)
    return report.finish()


class _Replayer:
    def __init__(self, recorded: Recorded, plan: Plan, folder: Path, report: ReplayReport) -> None:
        self._cells = recorded.cells
        self._cells_by_run = {cell.run.run_id: cell for cell in recorded.cells if cell.run}
        self._lineage = recorded.lineage()
        self._session = recorded.session
        self._plan = plan
        self._report = report
        self._interpreter: Interpreter | None = None
        self._attempts: dict[str, Attempt] = {}  # those of the current interpreter, by run id
        self._replayed_ids: list[str] = []  # the runs whose code the current interpreter has run

        original = OriginalPaths(plan.project, plan.workspace)
        relative = workspace_in_project(self._session.model_dump())
        self._paths, readable = scratch.build(folder, original, relative, plan.secrets)
        if self._session.project and plan.project:
            scratch.add_environment(plan.project, self._paths.root)
        self._settings = _replay_settings(plan, readable)
        confinement = Confinement(self._settings, self._paths, map(str, plan.secrets))
        self._workspace = Workspace(self._paths, confinement.secrets)
        self._recorded_files = Folder(folder / "originals")
        self._kernel_manager = AsyncMultiKernelManager(
            connection_dir=str(self._paths.state), kernel_spec_manager=KernelSpecManager()
        )
        self._kernel_factory = KernelFactory(
            self._kernel_manager, self._settings, self._paths, confinement
        )
        self._to_scratch, self._to_recorded = _folder_mappings(self._session, plan, self._paths)

    async def run(self) -> None:
        self._note_differences_in_set_up()
        try:
            for cell in self._cells:
                await self._replay_cell(cell)
            await self._end_interpreter()
        finally:
            if self._interpreter:
                await self._interpreter.close()
            await self._kernel_manager.shutdown_all(now=True)
            self._kernel_manager.context.destroy(linger=0)
            self._kernel_factory.remove_runtime_files()

    def _note_differences_in_set_up(self) -> None:
        if self._plan.workspace is None:
            self._report.note("No workspace was found, so it starts in an empty one.")
        if self._session.environment.remote_workspace_dir:
            self._report.note("The session ran on a remote kernel. This replay is local.")
        if unset := [name for name in self._session.env_names if name not in self._plan.env]:
            self._report.note(one_line(f"The session's variables are not set: {', '.join(unset)}"))

    async def _replay_cell(self, cell: RecordedCell) -> None:
        """A cell with no run is one of the clean view's own, such as its set-up cell."""
        run = cell.run
        if run and run.file_action:
            if run.edit and scratch.repeat_edit(self._workspace, run.edit):
                self._report.set_outcome(cell, "same", "The edit was made again.")
            else:
                self._report.skip(cell, _FILE_RUN_REASON, had_started=True)
            return
        if run and run.step.is_restore:
            await self._replay_restore(cell, run)
            return
        # The clean view resets the kernel with cells of its own.
        if run and run.fresh_kernel and self._session.view == "audit":
            await self._end_interpreter()
        if run and (reason := run.why_skipped(self._session)):
            self._report.skip(cell, reason, had_started=run.started_at is not None)
            return
        interpreter = await self._usable_interpreter()
        record = self._new_record(cell)
        self._move_recorded_files_aside(record)
        request = self._request(cell, record)
        started_at = now()
        replayed = await interpreter.execute(request, record, self._timeout_secs(run))
        if run:
            self._replayed_ids.append(run.run_id)
            period = (started_at, now())
            attempt = Attempt(cell, run, record, replayed.output.folder, self._to_recorded, period)
            self._attempts[run.run_id] = attempt
            originals = [self._recorded_files]
            if self._plan.notebook_dir:
                originals.append(Folder(self._plan.notebook_dir))
            attempt.compare_files(originals, self._workspace, self._settings.preview_max_bytes)
            self._report.set_outcome(cell, *attempt.compare())
        elif record.error:
            detail = one_line(f"{record.error.type}: {record.error.message}", 1000)
            self._report.add_extra_failure(cell, detail)

    async def _replay_restore(self, cell: RecordedCell, run: RecordedRun) -> None:
        """Reach the restored state by its code, so that the replay also checks the restore."""
        ancestors = [self._cells_by_run[run_id] for run_id in self._lineage.ancestry(run.run_id)]
        wanted = [c for c in ancestors if c.run and not c.run.why_skipped(self._session)] or [cell]
        wanted_ids = [c.run.run_id for c in wanted if c.run]
        if self._replayed_ids == wanted_ids[:-1]:
            wanted = wanted[-1:]
        else:
            await self._end_interpreter()
        failures = [failure for c in wanted if (failure := await self._run_unchecked(c))]
        if failures:
            self._report.set_outcome(cell, "fails", one_line(failures[0], 1000))
        else:
            self._report.set_outcome(cell, "same", "Its state was reached by running the code.")

    async def _run_unchecked(self, cell: RecordedCell) -> str | None:
        """Run a cell for its variables alone. Returns its error, if the record has none."""
        assert cell.run is not None
        interpreter = await self._usable_interpreter()
        record = self._new_record(cell)
        request = self._request(cell, record)
        if restore := cell.run.restore:
            lacking = [variable.name for variable in restore.missing if not variable.kept]
            request = RunRequest(f"[globals().pop(name, None) for name in {lacking!a}] and None")
        self._workspace.remove(artifact_dir(record.session_id, record.run_id))
        await interpreter.execute(request, record, self._timeout_secs(cell.run))
        self._replayed_ids.append(record.run_id)
        if record.error and not cell.run.error:
            return f"Running {record.run_id} again gave {record.error.type}: {record.error.message}"
        return None

    async def _usable_interpreter(self) -> Interpreter:
        if self._interpreter and not self._interpreter.is_usable:
            await self._end_interpreter()
        return self._interpreter or await self._start_interpreter()

    def _new_record(self, cell: RecordedCell) -> RunRecord:
        run = cell.run
        return RunRecord(
            run_id=run.run_id if run else f"cell-{cell.number}",
            session_id=(run and run.inherited_from) or self._session.session_id,
            first_line="",
            # In the clean view, shell code goes through the set-up cell's own %%bash.
            language=run.language if run and self._session.view == "audit" else "",
            actor=run.actor if run else "agent",
            isolation="",
            max_output_bytes=run.max_output_bytes if run else self._settings.max_output_bytes,
        )

    def _request(self, cell: RecordedCell, record: RunRecord) -> RunRequest:
        code = scratch.repoint(cell.source, self._to_scratch)
        if record.language == "shell":
            code = code.removeprefix(SHELL_MAGIC)
        if cell.run is None or self._session.view != "audit":
            return RunRequest(code)
        origin = cell.run.cell
        return RunRequest(code, cwd=cell.run.cwd, cell=CellRequest(origin) if origin else None)

    def _move_recorded_files_aside(self, record: RunRecord) -> None:
        """The run must find its artifact folder empty, as it did the first time."""
        folder = artifact_dir(record.session_id, record.run_id)
        with contextlib.suppress(ExecAgentError):
            for path, _ in self._workspace.walk(folder):
                with self._workspace.open(path) as file, self._recorded_files.replace(path) as copy:
                    shutil.copyfileobj(file, copy)
            self._workspace.remove(folder)

    def _timeout_secs(self, run: RecordedRun | None) -> float:
        if self._plan.timeout_secs:
            return self._plan.timeout_secs
        recorded_secs = 0.0
        if run and run.started_at and run.finished_at:
            recorded_secs = (run.finished_at - run.started_at).total_seconds()
        timeout_secs = max(_MIN_TIMEOUT_SECS, _TIMEOUT_FACTOR * recorded_secs)
        return min(timeout_secs, self._settings.max_wall_secs)

    async def _start_interpreter(self) -> Interpreter:
        session, factory = self._session, self._kernel_factory
        # A replay is always confined, so a remote kernelspec gives way to a local one.
        spec = (await factory.specs.all()).get(session.kernel_name)
        is_local = spec and not factory.specs.remote_isolation(spec)
        _, kernel_name, _ = await factory.specs.choose(
            "local", session.language, session.kernel_name if is_local else None
        )
        env = dict(self._plan.env)
        if session.view != "audit":  # for the clean view's set-up cell
            env["EXEC_WORKSPACE"] = str(self._paths.workspace)
        folder = scratch.LinkedFolder(self._paths.root) if session.project else self._workspace
        project = ProjectRequest(self._is_sessions_environment) if session.project else None
        config = await factory.config(
            kernel_name, folder.resolve(session.cwd), env, project=project
        )
        kernel = await factory.start(config)
        await refuse_all_hosts(kernel)
        self._interpreter = Interpreter(
            kernel,
            isolation=config.isolation.backend,
            clean=session.clean,
            output_folder=self._paths.state,
            settings=self._settings,
            workspace=self._workspace,
            start_folder=folder,
        )
        if not self._report.has_environment:
            current = await environment.describe(self._paths, kernel.info, kernel.query)
            original = self._plan.project
            current["git_commit"] = environment.git_commit(original) if original else None
            self._report.set_environment(
                config.isolation.description, session.environment.differences(current)
            )
        return self._interpreter

    def _is_sessions_environment(self, folder: Path) -> bool:
        return str(folder.relative_to(self._paths.root)) == self._session.project_environment

    async def _end_interpreter(self) -> None:
        if self._interpreter:
            await self._compare_late_output(self._interpreter)
            await self._interpreter.close()
        self._interpreter = None
        self._attempts = {}
        self._replayed_ids = []
        self._report.forget_skips()

    async def _compare_late_output(self, interpreter: Interpreter) -> None:
        """A later cell, or a thread, may have added to a cell's output since it was compared."""
        deadline = time.monotonic() + _LATE_OUTPUT_SECS
        while True:
            for run_id in await interpreter.take_changed_run_ids():
                attempt = self._attempts.get(run_id)
                if attempt and self._report.outcome_of(attempt.cell) != "fails":
                    self._report.set_outcome(attempt.cell, *attempt.compare())
            is_waiting = any(map(self._may_await_output, self._attempts.values()))
            if not is_waiting or time.monotonic() > deadline:
                return
            await asyncio.sleep(0.1)

    def _may_await_output(self, attempt: Attempt) -> bool:
        differs = self._report.outcome_of(attempt.cell) == "differs"
        return differs and not attempt.run.error and attempt.may_await_output()


def _replay_settings(plan: Plan, also_readable: list[Path]) -> ExecAgentSettings:
    """The owner's settings, except that what the session could write, the replay may only read."""
    settings = ExecAgentSettings(**plan.settings)
    project = plan.project or Path.cwd()
    granted = [*settings.read_paths, *settings.write_paths]
    readable = [project / Path(path).expanduser() for path in granted] + also_readable
    settings.read_paths = [str(path) for path in readable]
    settings.write_paths = []
    return settings


def _folder_mappings(
    session: RecordedSession, plan: Plan, paths: Paths
) -> tuple[dict[str, str], dict[str, str]]:
    """From the recorded folders to the scratch ones, for code, and back again, for output."""
    recorded = session.environment
    to_scratch = {
        recorded.project_dir: str(paths.root),
        recorded.workspace_dir: str(paths.workspace),
    }
    if len(recorded.remote_workspace_dir) > 1:
        to_scratch[recorded.remote_workspace_dir] = str(paths.workspace)
    to_recorded = {copy: original for original, copy in to_scratch.items() if original}
    # A session that went on after its project was moved names the new location too.
    for current, copy in ((plan.project, paths.root), (plan.workspace, paths.workspace)):
        if current and str(copy) in to_recorded:
            to_scratch.setdefault(str(current), str(copy))
            to_recorded.setdefault(str(current), to_recorded[str(copy)])
    return to_scratch, to_recorded
