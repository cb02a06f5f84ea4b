"""All sessions of one server: opening, finding, closing and deleting them."""

import asyncio
import re
import secrets
import time

from ..errors import (
    ExecutionDisabled,
    InvalidArgument,
    NameTaken,
    NotFound,
    SessionBusy,
    SessionClosed,
    TooManySessions,
)
from ..kernels.kernel import Kernel
from ..models import SessionState, ToolCall, ToolUse
from ..models.base import now
from ..record.deletion import finish_deletion
from ..record.records import RunRecord, SessionRecord
from ..record.store import SessionRow
from ..record.toolbox import USER
from ..runs.host import Host
from ..runs.state import CLOSED, SHUTDOWN, LiveRun, Request
from ..workers import FILES
from ..workspace.folder import Folder
from . import culler, recovery, validation
from .session import Session

_NAMES_A_RUN = 100


class SessionManager:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.live: dict[str, Session] = {}
        """Those that were used since the server started, and are not closed."""
        self._janitor: asyncio.Task[None] | None = None
        self._deletions: set[asyncio.Task[None]] = set()
        self._stopping = False

    @property
    def working(self) -> bool:
        return any(session.runs for session in self.live.values())

    async def start(self) -> None:
        host = self.host
        await asyncio.to_thread(recovery.recover, host)
        host.kernel_factory.shut_down_orphans()
        for session_id in host.store.stale_notebooks():
            host.notebooks.changed(session_id)
        self._janitor = asyncio.create_task(culler.make_rounds(host, self.live))

    async def stop(self) -> None:
        self._stopping = True
        if self._janitor:
            self._janitor.cancel()
        await asyncio.gather(*(session.shut_down(SHUTDOWN) for session in list(self.live.values())))
        await self.host.pool.close()
        await asyncio.gather(*self._deletions, return_exceptions=True)
        self.host.save_again()
        await self.host.notebooks.close()
        self.host.kernel_factory.remove_runtime_files()
        self.host.store.close()

    def row(self, id_or_name: str) -> SessionRow:
        row = self.host.store.session(id_or_name)
        if row is None:
            raise NotFound(
                f"There is no session {id_or_name!r}.", "List the sessions, or create one."
            )
        return row

    def state(self, record: SessionRecord) -> SessionState:
        live = self.live.get(record.session_id)
        return live.state if live else "closed" if record.closed else "stopped"

    def get(self, id_or_name: str) -> Session:
        if id_or_name in self.live:
            return self.live[id_or_name]
        row = self.row(id_or_name)
        if live := self.live.get(row.record.session_id):
            return live
        session = Session(self.host, row.record, {}, is_new=False)
        return session if row.record.closed else self.live.setdefault(session.id, session)

    def find_run(self, run_id: str) -> tuple[RunRecord, LiveRun | None]:
        record = self.host.store.run(run_id)
        if record is None:
            raise NotFound(f"There is no run {run_id!r}.", "List the session's runs, or the jobs.")
        return self.current(record)

    def current(self, stored: RunRecord) -> tuple[RunRecord, LiveRun | None]:
        """A stored run as it stands this moment, and the run itself if it has not ended."""
        session = self.live.get(stored.session_id)
        run = session.runs.get(stored.run_id) if session else None
        capture = run.capture if run else session.router.held(stored.run_id) if session else None
        if run:  # a finished run's log changes only together with its row
            run.capture.flush()
        return capture.record if capture else self.host.unsaved.get(stored.run_id, stored), run

    async def create(
        self,
        *,
        language: str | None = None,
        name: str | None = None,
        kernel_name: str | None = None,
        provider: str | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        clean: bool = False,
    ) -> Session:
        host, settings, env = self.host, self.host.settings, env or {}
        provider, kernel_name, spec = await host.kernel_factory.specs.choose(
            provider, language, kernel_name
        )
        runs = spec["language"].lower()
        folder = host.workspace.resolve(cwd or ".")
        if folder.exists() and not folder.is_dir():
            raise InvalidArgument(f"cwd: {cwd!r} is a file.", "Name a folder in the workspace.")
        config = await host.kernel_factory.config(kernel_name, folder, env)
        remote = config.policy is None
        if remote and runs != "python" and (env or cwd):
            raise InvalidArgument(
                "cwd and env need a Python or shell session on a remote kernel.", "Leave them out."
            )

        # From here to the insertion nothing is awaited, so no other call takes the name or slot.
        self._check_open()
        if name == USER:
            raise NameTaken(f"In messages, {USER!r} means the person.", "Choose another name.")
        other = host.store.session(name) if name else None
        if other and (not other.record.closed or other.record.name != name):
            raise NameTaken(
                f"Session {other.record.session_id} has the name {name!r}.",
                "Use that session, close it, or choose another name.",
            )
        self._check_room()
        session_id = f"session-{secrets.token_hex(5)}"
        language = "shell" if language == "shell" else runs
        is_local_python = language == "python" and not remote
        label = re.sub(r"[^\w-]+", "-", name or "").strip("-")[:40]
        record = SessionRecord(
            session_id=session_id,
            name=name,
            language=language,
            provider=provider,
            kernel_name=kernel_name,
            remote=remote,
            isolation=config.isolation,
            cwd=host.workspace.relative(folder),
            env_names=sorted(env),
            clean=clean or (is_local_python and settings.local_python_mode == "subprocess"),
            notebook_name="-".join(filter(None, [f"{now():%Y%m%d}", label, session_id[-10:]]))
            + ".ipynb",
            kernelspec={
                "name": kernel_name,
                "display_name": spec["display_name"],
                "language": spec["language"],
            },
        )
        host.store.save_session(record)
        session = self.live[session_id] = Session(host, record, env, is_new=True)
        arrival = session.slot.arrival()
        host.changes.session_changed(session_id)
        await session.slot.wait_for(arrival)
        if arrival.done() and not arrival.cancelled() and (error := arrival.exception()):
            await self.close(session_id)
            await self.delete(session_id)
            raise error
        host.notebooks.changed(session_id)
        return session

    async def submit(self, session: Session, request: Request) -> tuple[RunRecord, LiveRun | None]:
        host, longest = self.host, self.host.settings.max_wall_secs
        await validation.check(host, session.record, request)
        # From here nothing is awaited, so two calls with one key cannot both get through.
        self._check_open()
        key = request.idempotency_key
        if key and (first := host.store.run_with_key(session.id, key)):
            return self.current(first)
        if session.state == "stopped":
            self._check_room()
        wanted = validation.timeout_wanted(host.settings, request)
        run = session.submit(request, min(wanted, longest))
        if wanted > longest:
            message = f"The timeout was lowered to max_wall_secs ({longest:g} s)."
            run.record.notify("timeout_clamped", message)
        return run.record, run

    async def idle_kernel(self, session: Session) -> Kernel:
        """For work that is no run. A stopped session gets a kernel for it."""
        if session.record.closed:
            raise SessionClosed(f"Session {session.id} is closed.", "Create a new session.")
        if session.state == "stopped":
            self._check_open()
            self._check_room()
        if not session.slot.ready and not session.runs:
            arrival = session.slot.arrival()
            await session.slot.wait_for(arrival)
            if arrival.done() and not arrival.cancelled():
                arrival.result()  # raises if the kernel did not start
        kernel, session.used_at = session.slot.ready, time.monotonic()
        if kernel is None or session.runs:
            why = f": {session.state_reason}" if session.state_reason else ""
            raise SessionBusy(
                f"The session is {session.state}{why}.", "Call again when it is idle."
            )
        return kernel

    async def wait_or_promote(self, run: LiveRun, wait_secs: float | None) -> None:
        """A run that outlasts the wait goes on as a job."""
        secs = self.host.settings.default_wait_secs if wait_secs is None else wait_secs
        if not await run.wait(secs) and not run.record.background and not run.record.terminal:
            run.record.background = run.record.auto_promoted = True
            run.capture.flush()  # so that the row agrees with the logs
            self.host.save(run.record, new_status=True)

    async def close(self, id_or_name: str) -> str:
        session = self.get(id_or_name)
        if session.id in self.live:
            self.host.store.save_session(session.record.model_copy(update={"closed": True}))
            session.record.closed = True
            await session.shut_down(CLOSED)
            await self.host.notebooks.release(session.id)
            self.live.pop(session.id, None)
            self.host.changes.session_changed(session.id)
        return session.id

    async def delete(self, id_or_name: str) -> None:
        host, record = self.host, self.row(id_or_name).record
        if not record.closed or record.session_id in self.live:
            raise SessionBusy(f"Session {record.session_id} is not closed.", "Close it first.")
        host.store.begin_deletion(record)
        deletion = asyncio.create_task(self._finish_deletion(record.session_id))
        self._deletions.add(deletion)
        deletion.add_done_callback(self._deletions.discard)
        await asyncio.shield(deletion)  # a caller that hangs up must not leave it half done

    async def _finish_deletion(self, session_id: str) -> None:
        host, notebooks = self.host, Folder(self.host.paths.notebooks)
        try:
            await host.notebooks.release(session_id)
            await FILES.run(finish_deletion, host.store, host.workspace, notebooks, session_id)
        finally:
            host.changes.session_changed(session_id)

    def count_tool_call(self, run_id: str, call: ToolCall) -> None:
        record, _ = self.find_run(run_id)
        names = [use.name for use in record.tools]
        name = call.name if call.name in names or len(names) < _NAMES_A_RUN else "(others)"
        if name not in names:
            record.tools = [*record.tools, ToolUse(name=name)]
        use = next(use for use in record.tools if use.name == name)
        use.calls += 1
        use.failures += call.outcome != "ok"
        use.duration_ms += call.duration_ms
        use.sent_bytes += call.sent_bytes
        use.received_bytes += call.received_bytes
        self.host.save(record)

    def _check_open(self) -> None:
        if self._stopping:
            raise ExecutionDisabled("The server is shutting down.", "Call again once it is back.")

    def _check_room(self) -> None:
        limit = self.host.settings.max_sessions
        holders = (s for s in self.live.values() if s.state not in ("stopped", "closed"))
        if sum(1 for _ in holders) >= limit:
            raise TooManySessions(
                f"{limit} sessions have a kernel, which is max_sessions.",
                "Close a session that you no longer need, or reuse one.",
            )
