"""All sessions of one server: opening, finding, closing, and recovering after a crash."""

import asyncio
import contextlib
import re
import secrets
import time
from datetime import UTC, datetime

from ..errors import InvalidArgument, NameTaken, NotFound, SessionBusy, TooLarge, TooManySessions
from ..models import RunError, SessionState
from ..models.base import now
from ..record.logs import Transcript
from ..record.records import LogTotals, RunRecord, SessionRecord
from ..record.store import SessionRow
from ..sandbox import denials
from ..sandbox.folder import Folder
from ..sandbox.workspace import artifact_dir
from .host import Host
from .limits import Meter
from .run import CLOSED, SHUTDOWN, LiveRun, Request
from .session import Session

_POOL_IDLE_SECS = 600


class Sessions:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.live: dict[str, Session] = {}
        """Those that were used since the server started, and are not closed."""
        self._used_at = time.monotonic()
        self._janitor: asyncio.Task[None] | None = None

    @property
    def working(self) -> bool:
        return any(session.runs for session in self.live.values())

    async def start(self) -> None:
        host = self.host
        await asyncio.to_thread(self._recover)
        for session_id in host.store.stale_notebooks():
            host.notebooks.changed(session_id)
        self._janitor = asyncio.create_task(self._tidy())

    async def stop(self) -> None:
        if self._janitor:
            self._janitor.cancel()
        await asyncio.gather(*(session.shut_down(SHUTDOWN) for session in list(self.live.values())))
        await self.host.pool.drain()
        await self.host.notebooks.close()
        self.host.starter.remove_private_folder()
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
        session = self.live.get(row.record.session_id) or Session(
            self.host, row.record, {}, row.run_count > 0
        )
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
        if capture:
            capture.flush()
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
        provider = provider or settings.default_provider
        if provider != "local" and provider not in settings.providers:
            raise InvalidArgument(
                f"provider: there is no {provider!r}.",
                f"Choose from: {', '.join(['local', *settings.providers])}.",
            )
        kernel_name, spec = await host.starter.spec_name(
            language or "python", kernel_name or settings.providers.get(provider)
        )
        runs = spec["language"].lower()
        if language not in (None, runs, kernel_name) and (language, runs) != ("shell", "python"):
            raise InvalidArgument(
                f"language: the kernel {kernel_name!r} runs {runs}, not {language}.",
                "Leave one of the two out.",
            )
        folder = host.workspace.resolve(cwd or ".")
        if folder.exists() and not folder.is_dir():
            raise InvalidArgument(f"cwd: {cwd!r} is a file.", "Name a folder in the workspace.")
        isolation = host.starter.isolation(await host.starter.recipe(kernel_name, folder, env))

        # From here to the insertion nothing is awaited, so no other call can take the name or slot.
        if (
            name
            and (other := host.store.session(name))
            and (not other.record.closed or other.record.name != name)
        ):
            raise NameTaken(
                f"Session {other.record.session_id} has the name {name!r}.",
                "Use that session, close it, or choose another name.",
            )
        self._check_room()
        session_id, language = (
            f"session-{secrets.token_hex(5)}",
            "shell" if language == "shell" else runs,
        )
        label = re.sub(r"[^\w-]+", "-", name or "").strip("-")[:40]
        record = SessionRecord(
            session_id=session_id,
            name=name,
            language=language,
            provider=provider,
            kernel_name=kernel_name,
            isolation=isolation,
            cwd=host.workspace.relative(folder),
            env_names=sorted(env),
            clean=clean
            or (settings.local_python_mode, provider, language)
            == ("subprocess", "local", "python"),
            notebook_name="-".join(filter(None, [f"{now():%Y%m%d}", label, session_id[-10:]]))
            + ".ipynb",
            kernelspec={
                "name": kernel_name,
                "display_name": spec["display_name"],
                "language": spec["language"],
            },
        )
        host.store.save_session(record)
        session = self.live[session_id] = Session(host, record, env, has_run=False)
        self._used_at = time.monotonic()
        arrival = session.berth.arrival()
        host.announce(session_id, None, False)
        await asyncio.wait([arrival])
        if not arrival.cancelled() and (error := arrival.exception()):
            await self.close(session_id)
            await self.delete(session_id)
            raise error
        host.notebooks.changed(session_id)
        return session

    async def submit(self, session: Session, request: Request) -> tuple[RunRecord, LiveRun | None]:
        host, settings, language = (
            self.host,
            self.host.settings,
            request.language or session.record.language,
        )
        if len(request.code.encode()) > settings.max_code_bytes:
            raise TooLarge(
                f"code: it is over max_code_bytes ({settings.max_code_bytes:,}).",
                "Put data in a file with write_file, and read it from the code.",
            )
        is_python = session.record.language in ("python", "shell")
        if language not in (("python", "shell") if is_python else (session.record.language,)):
            raise InvalidArgument(
                f"language: this session runs {session.record.language}, not {language}.",
                "Create a session for that language.",
            )
        if not is_python and (request.cwd or request.result_variable):
            raise InvalidArgument(
                "cwd and result_variable need a Python or shell session.", "Leave them out."
            )
        if request.cwd and not host.workspace.resolve(request.cwd).is_dir():
            raise InvalidArgument(f"cwd: there is no folder {request.cwd!r}.", "Create it first.")
        if request.profile and request.profile not in settings.profiles:
            raise InvalidArgument(
                f"profile: there is no {request.profile!r}.",
                f"Choose from: {', '.join(settings.profiles)}.",
            )
        if language == "shell" or (is_python and ("!" in request.code or "%%" in request.code)):
            await asyncio.to_thread(
                denials.check_patterns, settings.deny_patterns, request.code, language == "shell"
            )

        key = request.idempotency_key
        if key and (first := host.store.run_with_key(session.id, key)):
            return self.current(first)
        if session.state == "stopped":
            self._check_room()
        timeout_secs = (
            settings.max_wall_secs if request.background else settings.default_run_timeout_secs
        )
        if request.profile:
            timeout_secs = settings.named_profiles()[request.profile].timeout_secs
        run = session.submit(
            request, min(request.timeout_secs or timeout_secs, settings.max_wall_secs)
        )
        if (request.timeout_secs or 0) > settings.max_wall_secs:
            run.record.notify(
                "timeout_clamped",
                f"The timeout was lowered to max_wall_secs ({settings.max_wall_secs:g} s).",
            )
        self._used_at = time.monotonic()
        return run.record, run

    async def wait_or_promote(self, run: LiveRun, wait_secs: float | None) -> None:
        """A run that outlasts the wait goes on as a job."""
        secs = self.host.settings.default_wait_secs if wait_secs is None else wait_secs
        if not await run.wait(secs) and not run.record.background and not run.record.terminal:
            run.record.background = run.record.auto_promoted = True
            self.host.save(run.record, new_status=True)

    async def close(self, id_or_name: str) -> str:
        session = self.get(id_or_name)
        if session.id in self.live:
            self.host.store.save_session(session.record.model_copy(update={"closed": True}))
            session.record.closed = True
            await session.shut_down(CLOSED)
            await self.host.notebooks.release(session.id)
            self.live.pop(session.id, None)
            self.host.announce(session.id, None, False)
        return session.id

    async def delete(self, id_or_name: str) -> None:
        host, record = self.host, self.row(id_or_name).record
        if not record.closed or record.session_id in self.live:
            raise SessionBusy(f"Session {record.session_id} is not closed.", "Close it first.")
        await host.notebooks.release(record.session_id)
        await asyncio.to_thread(host.workspace.remove, artifact_dir(record.session_id))
        await asyncio.to_thread(Folder(host.places.notebooks).remove, record.notebook_name)
        await asyncio.to_thread(host.store.delete_session, record.session_id)
        host.announce(record.session_id, None, False)

    def _check_room(self) -> None:
        limit = self.host.settings.max_sessions
        if (
            sum(session.state not in ("stopped", "closed") for session in self.live.values())
            >= limit
        ):
            raise TooManySessions(
                f"{limit} sessions have a kernel, which is max_sessions.",
                "Close a session that you no longer need, or reuse one.",
            )

    def _recover(self) -> None:
        """End the runs that a crash cut off. Their logs are ahead of their rows."""
        host = self.host
        host.starter.remove_private_folder()
        for record in host.store.unfinished_runs():
            files = host.capture(record).files
            finished_at = record.started_at or record.created_at
            for stream in ("stdout", "stderr"):
                if (files.folder / stream).exists():
                    totals = record.logs.setdefault(stream, LogTotals())
                    totals.lines = sum(
                        block.count(b"\n")
                        for block in Transcript(
                            files.folder, record, stream, displays=False
                        ).blocks()
                    )
                    finished_at = max(
                        finished_at,
                        datetime.fromtimestamp((files.folder / stream).stat().st_mtime, UTC),
                    )
            with contextlib.suppress(OSError):
                files.collect({})
            outcome = (
                "while the code ran. The variables are lost."
                if record.started_at
                else "before the code ran."
            )
            record.error = RunError(
                type="ServerCrashed", message=f"The Jupyter server stopped abruptly {outcome}"
            )
            record.status, record.exit_code, record.state_lost, record.finished_at = (
                "failed",
                1,
                True,
                finished_at,
            )
            host.store.save_run(record)

    async def _tidy(self) -> None:
        host, settings = self.host, self.host.settings
        while True:
            await asyncio.sleep(1)
            for record in list(host.unsaved.values()):
                host.save(record)
            for session in list(self.live.values()):
                if session.state != "idle":
                    continue
                if 0 < settings.session_idle_secs < time.monotonic() - session.used_at:
                    session.stop_kernel(
                        f"the session was idle for {settings.session_idle_secs:g} s"
                    )
                elif (kernel := session.berth.ready) and kernel.process and session.berth.used:
                    # What a run left in the background is held to the limits too.
                    passed = await asyncio.to_thread(Meter(kernel.process, settings, None).sample)
                    if passed and session.state == "idle":
                        session.stop_kernel(
                            f"the last one passed a limit between runs ({passed[1]})"
                        )
            if time.monotonic() - self._used_at > min(
                _POOL_IDLE_SECS, settings.session_idle_secs or _POOL_IDLE_SECS
            ):
                await host.pool.drain()
