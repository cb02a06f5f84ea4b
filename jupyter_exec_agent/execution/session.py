"""A session in use. It owns its runs, and takes them one at a time to a final status."""

import asyncio
import json
import math
import secrets
import time
from typing import Any

from ..errors import ExecAgentError, SessionBusy, SessionClosed, StorageUnavailable
from ..inkernel import KEY
from ..kernels.kernel import Ending, Kernel
from ..kernels.link import Message
from ..models import Actor, RunError, SessionState
from ..models.base import now
from ..outputs.bounds import one_line, valid_text
from ..record.records import RunRecord, SessionRecord
from ..sandbox import denials
from .attachments import SUMMARY_FILES
from .berth import Berth
from .capture import KINDS
from .host import Host
from .limits import Meter
from .repeats import Repeats
from .routing import Router
from .run import LiveRun, Request, Stop
from .supervision import Supervision

MAX_WAITING = 16


class Session:
    def __init__(
        self, host: Host, record: SessionRecord, env: dict[str, str], has_run: bool
    ) -> None:
        self.record, self.id = record, record.session_id
        self.runs: dict[str, LiveRun] = {}
        """Those that have not ended, oldest first."""
        self.berth = Berth(host, record, env, self._on_message, self._on_kernel_change)
        self.router = Router(host, self.id)
        self.used_at = time.monotonic()
        self._host, self._env, self._has_run = host, env, has_run
        self._in_kernel: dict[str, LiveRun] = {}  # by the id of their request
        self._tasks: set[asyncio.Task[None]] = set()
        self._repeats = Repeats()
        self._by_person: list[str] = []
        self._awaits_clean_kernel = self._lost_state = False

    @property
    def state(self) -> SessionState:
        if self.record.closed:
            return "closed"
        if self.berth.starting:
            return "starting"
        if self.runs:
            return "busy"
        return "idle" if self.berth.ready or self._awaits_clean_kernel else "stopped"

    @property
    def active(self) -> LiveRun | None:
        running = (run for run in self.runs.values() if run.record.status == "running")
        return next(running, None) or next(iter(self.runs.values()), None)

    def submit(self, request: Request, timeout_secs: float) -> LiveRun:
        if self.record.closed:
            raise SessionClosed(f"Session {self.id} is closed.", "Create a new session.")
        if job := next((run for run in self.runs.values() if run.record.background), None):
            raise SessionBusy(
                f"Job {job.record.run_id} is running in this session.",
                "Wait for it with execution_job_result and wait_secs, cancel it, or use another session.",
            )
        if len(self.runs) > MAX_WAITING:
            raise SessionBusy(
                f"{MAX_WAITING} runs are waiting in this session.",
                "Wait for them, or use another session.",
            )
        return self._add(request, timeout_secs, "agent")

    async def stop_runs(self, stop: Stop) -> None:
        runs = list(self.runs.values())
        for run in runs:
            run.ask_to_stop(stop)
        for run in runs:
            await run.done.wait()

    def stop_kernel(self, reason: str) -> None:
        self._awaits_clean_kernel = False
        self.berth.release(reason)

    async def shut_down(self, stop: Stop) -> None:
        await self.stop_runs(stop)
        self.stop_kernel(stop.message)
        await self.berth.closed()
        await asyncio.gather(*self._tasks)
        await self.router.flush()

    def _add(self, request: Request, timeout_secs: float, actor: Actor) -> LiveRun:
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
        host.store.add_run(record, request.code)
        run = self.runs[record.run_id] = LiveRun(request, host.capture(record), timeout_secs)
        host.changed(record, new_status=True)
        task = asyncio.create_task(self._see_through(run))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return run

    async def _see_through(self, run: LiveRun) -> None:
        kernel = failure = None
        try:
            kernel = self.berth.kernel if run.sent else await self._turn_of(run)
            if kernel:
                await self._perform(run, kernel)
        except ExecAgentError as error:
            failure = RunError(type=type(error).__name__, message=f"The code did not run. {error}")
        except Exception as error:  # whatever goes wrong here, the run ends
            self._host.log.exception("Run %s could not be seen through", run.record.run_id)
            failure = RunError(type="InternalError", message=one_line(repr(error), 500))
            self.stop_kernel("of an internal error")
        try:
            await self._conclude(run, kernel, failure)
        finally:
            del self.runs[run.record.run_id]
            self._in_kernel = {
                key: other for key, other in self._in_kernel.items() if other is not run
            }
            self.used_at = time.monotonic()
            run.done.set()
            for waiting in self.runs.values():
                waiting.progress.set()

    async def _turn_of(self, run: LiveRun) -> Kernel | None:
        """The kernel, once it is this run's turn. None if the run is stopped first."""
        arrival = None
        while not run.stop:
            if self.active is run:
                if kernel := self.berth.ready:
                    return kernel
                if arrival and arrival.done() and not arrival.cancelled():
                    arrival.result()  # raises if the kernel did not start
                if arrival is None or arrival.done():
                    arrival = self.berth.arrival()
            await run.progress.wait()
            run.progress.clear()
        return None

    async def _perform(self, run: LiveRun, kernel: Kernel) -> None:
        host, record = self._host, run.record
        record.status, record.started_at, record.kernel_id = "running", now(), kernel.id
        record.isolation, record.fresh_kernel = self.record.isolation.backend, not self.berth.used
        if not host.save(record, new_status=True) and not run.sent:
            raise StorageUnavailable(
                "It could not be recorded.", "The owner should free disk space."
            )
        process = kernel.process
        meter = Meter(process, host.settings, run.request.profile) if process else None
        self._lost_state |= self._has_run and record.fresh_kernel and not self.record.clean
        if not run.sent:
            self._send(run, kernel)
        self.berth.used = self._has_run = True

        def waits_its_turn() -> bool:
            return not run.begun and any(other.begun for other in self.runs.values())

        await Supervision(
            run, kernel, meter, host.settings.interrupt_grace_secs, waits_its_turn
        ).until_it_ends()
        if meter:
            record.usage = meter.usage()

    def _send(self, run: LiveRun, kernel: Kernel) -> None:
        record, request, workspace = run.record, run.request, self._host.workspace
        if self._lost_state:
            self._lost_state = False
            message = f"This run has a new kernel, because {self.berth.last_ending}. Earlier variables are gone."
            if forgotten := [name for name in self.record.env_names if name not in self._env]:
                message += f" So are the session's own environment variables: {one_line(', '.join(forgotten))}."
            record.notify("fresh_kernel", message)
        folder = workspace.root / run.capture.files.artifacts
        env = {"EXEC_SESSION_ID": self.id, "AGENT_ID": self.id, "EXEC_RUN_ID": record.run_id}
        for ours, theirs, path in (
            ("EXEC_OUTPUT_DIR", "SCRIPTHUT_OUTPUT_DIR", folder),
            ("EXEC_TASK_SUMMARY", "SCRIPTHUT_TASK_SUMMARY", folder / SUMMARY_FILES["task"]),
            ("EXEC_SESSION_SUMMARY", "SCRIPTHUT_RUN_SUMMARY", folder / SUMMARY_FILES["session"]),
        ):
            env[ours] = env[theirs] = str(path)
        setup: dict[str, Any] = {
            "env": env,
            "workspace": str(workspace.root),
            "cwd": request.cwd and str(workspace.resolve(request.cwd)),
            "clean": self.record.clean,
            "result_variable": request.result_variable,
            "max_result_bytes": run.capture.result_bytes,
        }
        code = request.code
        if record.language == "shell":
            setup["script"], code = code, "%%bash\n:"
        content = {"code": code, "silent": False, "store_history": True, "user_expressions": {}}
        content |= {"allow_stdin": False, "stop_on_error": False}
        self._follow(record.run_id, run)
        kernel.link.send("shell", "execute_request", record.run_id, content, {KEY: setup})

    def _follow(self, message_id: str, run: LiveRun) -> None:
        run.sent, self._in_kernel[message_id] = True, run
        self.router.follow(message_id, run.capture)

    async def _conclude(
        self, run: LiveRun, kernel: Kernel | None, failure: RunError | None
    ) -> None:
        record, capture = run.record, run.capture
        ending: Ending | None = kernel.ended.result() if kernel and kernel.ended.done() else None
        if kernel and ending:
            capture.write("stdout", kernel.unsent.pop("stdout", ""))
            capture.write("stderr", kernel.unsent.pop("stderr", ""))
        record.finished_at = now()
        self.router.refresh(capture)
        self.router.saved(capture)
        await capture.finish(run.report.get("charts", {}))
        record.status, record.error, record.exit_code = (
            ("failed", failure, 1) if failure else run.judge(ending)
        )
        record.state_lost = ending is not None
        if run.report.get("json") is not None:
            record.result = json.loads(run.report["json"])
        else:
            record.result = (
                run.report.get("text") if run.request.result_variable else capture.result_text
            )
        if record.actor == "human":
            self._by_person.append(f"{record.run_id} ({record.status}): {record.first_line}")
        else:
            self._advise(run)
        if self.record.clean and run.sent and record.language != "shell":
            record.state_lost = self._awaits_clean_kernel = True
            self.berth.release("each run gets a clean interpreter")
        if not self._host.save(record, new_status=True):
            record.notify(
                "record_incomplete",
                "This outcome could not be stored yet: the disk is full or failing.",
            )

    def _advise(self, run: LiveRun) -> None:
        record, capture, host = run.record, run.capture, self._host
        if run.report.get("exited"):
            record.notify(
                "exited", "The code called exit(), so the rest did not run. The session goes on."
            )
        if late := self.router.late_notice():
            record.notices.append(late)
        if self._by_person:
            latest = "; ".join(self._by_person[-3:])
            record.notify(
                "human_activity",
                f"A person ran {len(self._by_person)} cell(s) in this session, so variables may have changed. Latest: {latest}",
            )
            self._by_person.clear()
        stderr, error = capture.tail("stderr"), record.error
        if error and record.status == "failed":
            whole = [
                line
                for output in record.outputs
                if output.kind == "error" and output.node
                for line in output.node["traceback"]
            ]
            failure = "\n".join([stderr, *whole, error.message])
            limits_commands = host.settings.allowed_commands is not None
            if denied := denials.explain(
                failure, self.record.isolation, host.places.workspace, limits_commands
            ):
                record.notices.append(denied)
        outcome = (
            record.status,
            error and error.message,
            str(record.result),
            capture.tail("stdout"),
            stderr,
        )
        if run.sent and (advice := self._repeats.note(hash((run.request.code, outcome)))):
            record.notify("doom_loop", advice)

    def _on_message(self, message: Message) -> None:
        try:
            self._take(message)
        except Exception:  # one malformed message must not end the reading
            self._host.log.exception("Could not handle a %s message in %s", message.kind, self.id)

    def _take(self, message: Message) -> None:
        run = self._in_kernel.get(message.parent_id)
        if message.kind in KINDS or message.kind.startswith("comm_"):
            if run and message.kind == "error":
                run.shown_error = message.content
            self.router.route(message)
            return
        is_idle = message.kind == "status" and message.content.get("execution_state") == "idle"
        if run is None and message.kind == "execute_input":
            run = self._add_persons_run(message)
        if run is None:
            for waiting in self._in_kernel.values():
                if message.parent_id in waiting.nudges:
                    waiting.overtaken |= message.channel == "shell" and waiting.idle
                    waiting.idle |= is_idle and waiting.reply is not None
                    waiting.progress.set()
            return
        if message.kind == "execute_input":
            run.begun, run.record.execution_count = True, message.content.get("execution_count")
        elif message.kind == "execute_reply":
            run.reply = message
            for payload in message.content.get("payload") or []:
                if payload.get("source") == "page":  # what `len?` shows
                    run.capture.write("stdout", str(payload["data"].get("text/plain", "")) + "\n")
        run.idle |= is_idle
        if run.stop or run.idle:
            run.progress.set()

    def _add_persons_run(self, message: Message) -> LiveRun | None:
        kernel, code = self.berth.kernel, valid_text(str(message.content.get("code", "")))
        if (
            kernel is None
            or message.parent.get("session") == kernel.link.client_id
            or not code.strip()
        ):
            return None
        language = "python" if self.record.language == "shell" else self.record.language
        user = one_line(str(message.parent.get("username") or "")) or None
        run = self._add(Request(code, language, user=user), math.inf, "human")
        self._follow(message.parent_id, run)
        return run

    def _on_kernel_change(self) -> None:
        for run in self.runs.values():
            run.progress.set()
        self._host.announce(self.id, None, False)
