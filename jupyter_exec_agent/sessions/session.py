"""A session in use. It owns its runs, and takes them one at a time to a final status."""

import asyncio
import json
import math
import secrets
import time

from ..errors import ExecAgentError, SessionBusy, SessionClosed, StorageUnavailable
from ..kernels.connection import Message
from ..kernels.kernel import Kernel
from ..kernels.resources import ResourceMonitor
from ..models import Actor, RunError, SessionState
from ..outputs.bounds import one_line, valid_text
from ..record.records import RunRecord, SessionRecord
from ..runs.host import Host
from ..runs.outcome import RunOutcome, outcome_of
from ..runs.output.collector import KINDS
from ..runs.output.router import OutputRouter
from ..runs.remote import transfers
from ..runs.request import send
from ..runs.state import LiveRun, Request, Stop
from ..runs.watchdog import Watchdog
from .kernel_slot import KernelSlot
from .notices import SessionNotices

MAX_WAITING = 16
_SENDINGS = 5


class Session:
    def __init__(
        self, host: Host, record: SessionRecord, env: dict[str, str], is_new: bool
    ) -> None:
        self.record, self.id = record, record.session_id
        self.runs: dict[str, LiveRun] = {}
        """Those that have not ended, oldest first."""
        self.slot = KernelSlot(host, record, env, is_new, self._on_message, self._on_kernel_change)
        self.router = OutputRouter(host, self.id)
        self.used_at = time.monotonic()
        self._host, self._adviser = host, SessionNotices(host, record, env)
        self._in_kernel: dict[str, LiveRun] = {}  # by the id of their request
        self._tasks: set[asyncio.Task[None]] = set()
        self._concluding = asyncio.Lock()  # runs enter the notebook in the order that they ran
        self._awaits_clean_kernel = False

    @property
    def state(self) -> SessionState:
        if self.record.closed:
            return "closed"
        if self.slot.starting:
            return "starting"
        if self.runs:
            return "busy"
        return "idle" if self.slot.ready or self._awaits_clean_kernel else "stopped"

    @property
    def state_reason(self) -> str | None:
        if self.state == "starting":
            return self.slot.queued_because or "its kernel is being started"
        ending = self.state == "stopped" and self.slot.last_ending
        return f"it has no kernel, as {ending}" if ending else None

    @property
    def active(self) -> LiveRun | None:
        running = (run for run in self.runs.values() if run.record.status == "running")
        return next(running, None) or next(iter(self.runs.values()), None)

    def submit(self, request: Request, timeout_secs: float) -> LiveRun:
        if self.record.closed:
            raise SessionClosed(f"Session {self.id} is closed.", "Create a new session.")
        if job := next((run for run in self.runs.values() if run.record.background), None):
            raise SessionBusy(
                f"Job {job.record.run_id} is {job.record.status} in this session.",
                "Wait for it with execution_job_result and wait_secs, cancel it, "
                "or use another session.",
            )
        if len(self.runs) > MAX_WAITING:
            raise SessionBusy(
                f"{MAX_WAITING} runs are waiting in this session.",
                "Wait for them, or use another session.",
            )
        return self._add(request, timeout_secs, "agent", None if self.runs else self.slot.sound)

    def stop_kernel(self, reason: str) -> None:
        self._awaits_clean_kernel = False
        self.slot.release(reason)

    async def shut_down(self, stop: Stop) -> None:
        runs = list(self.runs.values())
        for run in runs:
            run.ask_to_stop(stop)
        for run in runs:
            await run.done.wait()
        self.stop_kernel(stop.message)
        await self.slot.closed()
        if self._tasks:  # a person's cell may have begun meanwhile
            await asyncio.wait(self._tasks)
        await self.router.flush()

    def _add(
        self, request: Request, timeout_secs: float, actor: Actor, kernel: Kernel | None
    ) -> LiveRun:
        """With a kernel, the run has no turn to wait for, and is stored once as running."""
        host = self._host
        record = RunRecord(
            run_id=f"run-{secrets.token_hex(6)}",
            session_id=self.id,
            background=request.background,
            description=request.description,
            first_line=one_line(request.code.lstrip().partition("\n")[0], 120),
            language=request.language or self.record.language,
            actor=actor,
            user=request.user,
            isolation=self.record.isolation.backend,
            cwd=request.cwd,
            idempotency_key=request.idempotency_key,
            max_output_bytes=request.max_output_bytes or host.settings.max_output_bytes,
        )
        if kernel:
            self._mark_running(record, kernel)
        host.store.add_run(record, request.code)
        self.slot.used |= kernel is not None
        run = self.runs[record.run_id] = LiveRun(request, host.capture(record), timeout_secs)
        host.changed(record, new_status=True)
        task = asyncio.create_task(self._see_through(run, kernel))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return run

    async def _see_through(self, run: LiveRun, kernel: Kernel | None) -> None:
        """Whatever goes wrong on the way, the run gets one final status."""
        record, verdict = run.record, None
        try:
            if kernel := kernel or await self._turn_of(run):
                await self._perform(run, kernel)
        except Exception as error:
            verdict = self._mishap(run, error)
        try:
            async with self._concluding:
                await self._conclude(run, verdict)
        except Exception as error:
            record.status, record.error, record.exit_code, record.state_lost = self._mishap(
                run, error
            )
            record.result = None
            record.mark_finished()
            self._host.save(record, new_status=True)
        finally:
            del self.runs[record.run_id]
            self._in_kernel = {key: r for key, r in self._in_kernel.items() if r is not run}
            self.used_at = time.monotonic()
            run.done.set()
            for waiting in self.runs.values():
                waiting.progress.set()

    def _mishap(self, run: LiveRun, error: Exception) -> RunOutcome:
        if isinstance(error, ExecAgentError | OSError) and run.kernel is None:
            told = RunError(type=type(error).__name__, message=f"The code did not run. {error}")
            return RunOutcome("failed", told, 1, False)
        self._host.log.exception("Run %s could not be seen through", run.record.run_id)
        lost = run.kernel is not None and not run.answered
        if lost:  # the code must not go on unwatched
            self.stop_kernel("the server met an error of its own")
        message = f"The server met an error of its own: {one_line(repr(error), 500)}"
        return RunOutcome("failed", RunError(type="InternalError", message=message), 1, lost)

    async def _turn_of(self, run: LiveRun) -> Kernel | None:
        """The kernel, once it is this run's turn. None if the run is stopped first."""
        arrival = None
        while not run.stop:
            run.progress.clear()
            if self.active is run:
                await self.slot.inspect()
            if self.active is run and not run.stop:
                if kernel := self.slot.ready:
                    self._mark_running(run.record, kernel)
                    if self._host.save(run.record, new_status=True):
                        return kernel
                    run.record.started_at = None
                    raise StorageUnavailable(
                        "It could not be recorded.", "The disk needs free space."
                    )
                if arrival and arrival.done() and not arrival.cancelled():
                    arrival.result()  # raises if the kernel did not start
                if arrival is None or arrival.done():
                    arrival = self.slot.arrival()
            await run.progress.wait()
        return None

    def _mark_running(self, record: RunRecord, kernel: Kernel) -> None:
        record.status, record.kernel_id = "running", kernel.id
        record.mark_started()
        record.isolation, record.fresh_kernel = self.record.isolation.backend, not self.slot.used

    async def _perform(self, run: LiveRun, kernel: Kernel) -> None:
        host, record, slot = self._host, run.record, self.slot
        is_ours = record.actor == "agent"
        if record.fresh_kernel and slot.last_ending:
            self._adviser.kernel_replaced(slot.last_ending)
        if is_ours:
            self._adviser.before(record)
            self._follow(record.run_id, run)
        process, slot.used = kernel.process, True
        meter = ResourceMonitor(process, host.settings, run.request.profile) if process else None

        def waits_its_turn() -> bool:
            others = (other for other in self.runs.values() if not other.subshell_request)
            return not run.begun and any(other.begun for other in others)

        for _ in range(_SENDINGS):
            if is_ours:
                send(kernel, run.request, run.capture, host.workspace, self.record.clean)
                run.kernel, run.reply, run.idle = kernel, None, False
            grace_secs = host.settings.interrupt_grace_secs
            await Watchdog(run, kernel, meter, grace_secs, waits_its_turn).until_it_ends()
            if not run.skipped or run.stop or kernel.exited.done():
                break
        if meter:
            record.usage = meter.usage()

    def _follow(self, message_id: str, run: LiveRun) -> None:
        self._in_kernel[message_id] = run
        self.router.follow(message_id, run.capture)

    async def _conclude(self, run: LiveRun, verdict: RunOutcome | None) -> None:
        record, capture, kernel = run.record, run.capture, run.kernel
        ending = kernel.exited.result() if kernel and kernel.exited.done() else None
        if kernel and ending:
            capture.write("stdout", kernel.unsent.pop("stdout", ""))
            capture.write("stderr", kernel.unsent.pop("stderr", ""))
        capture.code_ended = True
        out_of_time = run.collection_timer()
        await self.router.settle(capture)
        charts: dict[str, str] = run.report.get("charts", {})
        if kernel and kernel.workspace and record.actor == "agent" and not run.never_arrived:
            await transfers.fetch(kernel, capture.files, run.report.get("files"), out_of_time)
            root = str(self._host.workspace.root)
            charts = {root + at.removeprefix(kernel.workspace): c for at, c in charts.items()}
        await capture.finish(charts, out_of_time)
        record.mark_finished()

        # From here nothing is awaited: nobody sees a final status that has not been stored.
        is_throwaway = bool(self.record.clean and kernel and record.language != "shell")
        verdict = verdict or outcome_of(run, ending, is_throwaway)
        record.status, record.error, record.exit_code, record.state_lost = verdict
        if run.report.get("json") is not None:
            record.result = json.loads(run.report["json"])
        elif run.request.result_variable:
            record.result = run.report.get("text")
        else:
            record.result = capture.result_text
        if streams := run.report.get("streams"):
            record.notify("stream_replaced", one_line(str(streams), 600))
        if record.actor == "human":
            self._adviser.person_ran(record)
        else:
            self._adviser.after(run, self.router.late_notice())
        if is_throwaway:
            self._awaits_clean_kernel = True
            self.slot.release("each run gets a clean interpreter")
        if not self._host.save(record, new_status=True):
            message = "This outcome could not be stored yet: the disk is full or failing."
            record.notify("record_incomplete", message)

    def _on_message(self, message: Message) -> None:
        run = self._in_kernel.get(message.parent_id)
        try:
            if message.kind in KINDS or message.kind.startswith("comm_"):
                if run and message.kind == "error":
                    run.shown_error = message.content
                self.router.route(message)
            elif run := run or self._add_persons_run(message):
                run.hear(message)
            else:
                for waiting in self._in_kernel.values():
                    if message.parent_id in waiting.nudges:
                        waiting.hear_nudge(message)
        except Exception:  # one malformed message must not end the reading
            self._host.log.exception("Could not handle a %s message in %s", message.kind, self.id)

    def _add_persons_run(self, message: Message) -> LiveRun | None:
        """The kernel announces all code, whichever client sent it."""
        kernel = self.slot.kernel
        if message.kind != "execute_input" or kernel is None:
            return None
        code = valid_text(str(message.content.get("code", "")))
        if message.parent.get("session") == kernel.connection.client_id or not code.strip():
            return None
        language = "python" if self.record.language == "shell" else self.record.language
        user = one_line(str(message.parent.get("username") or "")) or None
        run = self._add(Request(code, language, user=user), math.inf, "human", kernel)
        run.kernel = kernel
        if message.parent.get("subshell_id"):
            run.subshell_request = message.parent_id
        self._follow(message.parent_id, run)
        return run

    def _on_kernel_change(self) -> None:
        self.used_at = time.monotonic()
        for run in self.runs.values():
            run.progress.set()
        self._host.changes.session_changed(self.id)
