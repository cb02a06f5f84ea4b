"""Takes a run from its request to its one final status. Read `RunExecutor.execute` first."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Protocol

from ..clock import Clock
from ..errors import ExecAgentError, StorageUnavailable
from ..kernels.connection import Message
from ..kernels.kernel import Kernel, KernelExit
from ..kernels.resources import ResourceMonitor
from ..models import Notice
from ..outputs.bounds import one_line
from ..record.records import RunRecord
from ..record.tables import save_tables
from ..settings import ExecAgentSettings
from ..workspace.folder import Folder
from ..workspace.workspace import Workspace
from .hooks import RunHook
from .inbox import KernelInbox
from .live import LiveRun
from .outcome import RunOutcome, failure, outcome_of, reported_notices, result_of
from .output.router import OutputRouter
from .output.same_images import mark_same_images
from .remote.transfers import fetch_run_files
from .repository import RunRepository, add_notices, copy_output
from .request import RunRequest, execute_request
from .state import Delivery, Phase
from .watchdog import CollectionTimer, Watchdog

# A kernel skips our request when a person's cell ahead of it fails, and it is then sent again.
_MAX_SENDS = 5


class KernelSource(Protocol):
    """Where an executor gets its kernels: a session, or a replay."""

    @property
    def isolation(self) -> str:
        """The name of the back end that confines the current kernel."""

    async def wait_for_turn(self, run: LiveRun) -> Kernel | None:
        """The kernel, once this run may use it. None if the run is stopped first."""

    def stop_kernel(self, reason: str) -> None: ...

    def discard_clean_kernel(self) -> None:
        """Called after each Python run of a clean session."""


class RunExecutor:
    """Executes the runs of one session or replay. Each gets exactly one final status."""

    def __init__(
        self,
        *,
        settings: ExecAgentSettings,
        workspace: Workspace,
        start_folder: Folder,
        repository: RunRepository,
        router: OutputRouter,
        hooks: Sequence[RunHook],
        clean: bool,
        clock: Clock,
        log: logging.Logger,
    ) -> None:
        """A run's `cwd` is relative to `start_folder`. With `clean`, each run starts with nothing
        left from the one before."""
        self.inbox = KernelInbox(router)
        self._settings = settings
        self._workspace = workspace
        self._start_folder = start_folder
        self._repository = repository
        self._router = router
        self._hooks = hooks
        self._clean = clean
        self._clock = clock
        self._log = log
        self._used_kernel: Kernel | None = None
        # Runs enter the notebook in the order that they ran, however long their files take.
        self._finishing = asyncio.Lock()

    def has_used(self, kernel: Kernel) -> bool:
        return kernel is self._used_kernel

    def create(
        self, request: RunRequest, record: RunRecord, timeout_secs: float, kernel: Kernel | None
    ) -> LiveRun:
        """Store a new run. With an idle `kernel` it is stored as running, to save a write."""
        if kernel:
            self._mark_running(record, kernel)
        self._repository.add(record, request.code)
        self._used_kernel = kernel or self._used_kernel
        output = self._repository.collector_for(record)
        return LiveRun(request, record, output, timeout_secs, self._clock)

    def adopt(self, run: LiveRun, kernel: Kernel, execute_input: Message) -> None:
        """Follow a run that another client sent, from the message that announced it."""
        run.kernel = kernel
        run.request_id = execute_input.parent_id
        if execute_input.parent.get("subshell_id"):
            run.subshell_request_id = execute_input.parent_id
        run.state.on_sent()
        self.inbox.follow(execute_input.parent_id, run)
        self.inbox.deliver(execute_input)

    async def execute(self, run: LiveRun, source: KernelSource, kernel: Kernel | None) -> None:
        """Take a created run to its final status. `kernel` is the one that `create` was given."""
        outcome = None
        try:
            kernel = kernel or await self._wait_for_turn(run, source)
            if kernel:
                for hook in self._hooks:
                    add_notices(run.record, await hook.before_run(run))
                await self._run_code(run, kernel)
        except Exception as error:
            outcome = self._internal_failure(run, source, error)

        try:
            async with self._finishing:
                kernel_exit = _exit_of(run.kernel)
                await self._collect_output(run, kernel_exit)
                outcome = self._decide_outcome(run, kernel_exit, outcome)
                for hook in self._hooks:
                    add_notices(run.record, await hook.after_run(run, outcome))
                self._store_outcome(run, outcome)
        except Exception as error:
            self._store_outcome(run, self._internal_failure(run, source, error))
        finally:
            self.inbox.forget(run)
        if self._discards_kernel(run):
            source.discard_clean_kernel()

    async def _wait_for_turn(self, run: LiveRun, source: KernelSource) -> Kernel | None:
        kernel = await source.wait_for_turn(run)
        if kernel is None:
            return None
        run.record.isolation = source.isolation
        self._mark_running(run.record, kernel)
        # No code is sent unless the store knows that it may have run.
        if not self._repository.save(run.record, status_changed=True):
            run.record.started_at = None
            raise StorageUnavailable("It could not be recorded.", "The disk needs free space.")
        self._used_kernel = kernel
        return kernel

    def _mark_running(self, record: RunRecord, kernel: Kernel) -> None:
        record.status = "running"
        record.kernel_id = kernel.id
        record.fresh_kernel = not self.has_used(kernel)
        record.mark_started()

    async def _run_code(self, run: LiveRun, kernel: Kernel) -> None:
        """Send the code, and watch it until it ends or its kernel does."""
        is_adopted = run.state.phase is not Phase.QUEUED
        if run.state.stop and not is_adopted:  # as while a hook copied the files
            return
        monitor = None
        if kernel.process:
            monitor = ResourceMonitor(kernel.process, self._settings, run.request.profile)
        for _ in range(_MAX_SENDS):
            if not is_adopted:
                self._send(run, kernel)
            await Watchdog(
                run,
                kernel,
                monitor,
                grace_secs=self._settings.interrupt_grace_secs,
                is_blocked=lambda: self.inbox.is_blocked(run),
                clock=self._clock,
            ).watch()
            if not run.state.was_skipped or run.state.stop or kernel.exited.done():
                break
        if monitor:
            run.record.usage = monitor.usage()

    def _send(self, run: LiveRun, kernel: Kernel) -> None:
        content, metadata = execute_request(
            run.request,
            run.record,
            self._settings,
            self._workspace,
            self._start_folder,
            clean=self._clean,
            remote_workspace=kernel.capabilities.remote_workspace,
        )
        # The message's id is the run's id, so output finds its run however late it comes.
        self.inbox.follow(run.id, run)
        kernel.connection.send("shell", "execute_request", run.id, content, metadata)
        run.kernel = kernel
        run.state.on_sent()

    async def _collect_output(self, run: LiveRun, kernel_exit: KernelExit | None) -> None:
        """Put the run's text, displays and files on disk."""
        output, kernel, report = run.output, run.kernel, run.state.report
        if kernel:
            for stream, text in kernel.take_unsent_text().items():
                output.write(stream, text)
        if tables := report.get("tables"):
            save_tables(output.folder, tables)
        output.mark_code_ended()
        timer = CollectionTimer(run, self._clock)
        await self._router.save_other_runs(run.id)

        charts = report.get("charts", {})
        remote_workspace = kernel.capabilities.remote_workspace if kernel else None
        was_delivered = run.state.delivery is not Delivery.LOST
        if kernel and remote_workspace and run.record.actor == "agent" and was_delivered:
            await fetch_run_files(
                kernel, report.get("files"), output, self._settings, self._workspace, timer.is_up
            )
            charts = {
                f"{self._workspace.root}{path.removeprefix(remote_workspace)}": summary
                for path, summary in charts.items()
            }
        await output.finish(charts, timer.is_up)
        if timer.has_expired:
            run.state.on_collection_timed_out()
        copy_output(output, run.record)
        await mark_same_images(self._workspace, run.record, report.get("same_images"))
        run.record.mark_finished()  # the time that hooks take afterwards is not the run's

    def _decide_outcome(
        self, run: LiveRun, kernel_exit: KernelExit | None, early_failure: RunOutcome | None
    ) -> RunOutcome:
        add_notices(run.record, reported_notices(run.state))
        if run.record.restore and (restored := run.state.report.get("restored")):
            run.record.restore = run.record.restore.with_report(restored)
        outcome = early_failure or outcome_of(
            run.state, kernel_exit, discards_kernel=self._discards_kernel(run)
        )
        variable = run.request.result_variable
        displayed = run.output.result_variable_text if variable else run.output.result_text
        result = result_of(run.state, variable, displayed)
        return outcome._replace(
            result=result, result_for_model=run.state.report.get("text_for_model")
        )

    def _discards_kernel(self, run: LiveRun) -> bool:
        """Shell code gets a new shell, and so needs no new kernel to be clean."""
        return self._clean and run.kernel is not None and run.record.language != "shell"

    def _store_outcome(self, run: LiveRun, outcome: RunOutcome) -> None:
        """Nothing is awaited here, so nobody sees a final status before it is stored."""
        record = copy_output(run.output, run.record)
        if record.finished_at is None:  # collecting its output failed
            record.mark_finished()
        record.status = outcome.status
        record.error = outcome.error
        record.exit_code = outcome.exit_code
        record.state_lost = outcome.state_lost
        record.result = outcome.result
        record.result_for_model = outcome.result_for_model
        record.changes, record.change_count = run.changes
        record.used_own_loop = run.state.report.get("used_own_loop", False)
        if not self._repository.save(record, status_changed=True):
            message = "This outcome could not be stored yet: the disk is full or failing."
            add_notices(record, [Notice(code="record_incomplete", message=message)])

    def _internal_failure(self, run: LiveRun, source: KernelSource, error: Exception) -> RunOutcome:
        """The outcome of a run for which the server, and not the code, raised an exception."""
        was_sent = run.state.phase is not Phase.QUEUED
        if isinstance(error, ExecAgentError | OSError) and not was_sent:
            return failure(type(error).__name__, f"The code did not run. {error}", state_lost=False)
        self._log.exception("Internal server error in run %s", run.id)
        may_be_running = was_sent and run.state.phase is not Phase.ANSWERED
        if may_be_running:  # code must not go on with no watchdog
            source.stop_kernel("the server had an internal error")
        message = f"Internal server error: {one_line(repr(error), 500)}"
        return failure("InternalError", message, state_lost=may_be_running)


def _exit_of(kernel: Kernel | None) -> KernelExit | None:
    return kernel.exited.result() if kernel and kernel.exited.done() else None
