"""Builds the parts, and opens the record only when it is needed."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .agent import Tasks
from .audit.replays import Replays
from .errors import ExecutionDisabled, KernelUnavailable, StorageUnavailable
from .execution.host import Host
from .execution.sessions import Sessions
from .kernels.kernel import Kernel
from .kernels.pool import Pool
from .kernels.starter import Starter
from .models import Isolation, Provider
from .record.notebooks import Notebooks
from .record.store import Store
from .sandbox.confinement import Confinement
from .sandbox.folder import Folder
from .sandbox.workspace import Workspace
from .settings import ExecAgentSettings, Places, data_dir
from .toolbox.box import Toolbox
from .toolbox.config import env_files

_BATCH_SECS = 0.03


@dataclass(frozen=True)
class Parts:
    """Those that need the record."""

    sessions: Sessions
    toolbox: Toolbox
    tasks: Tasks


@dataclass(frozen=True)
class Offer:
    languages: list[str]
    providers: dict[str, Provider]
    isolation: Isolation


class Service:
    def __init__(
        self,
        settings: ExecAgentSettings,
        places: Places,
        kernels: Any,
        log: logging.Logger,
        on_change: Callable[[dict[str, Any]], None],
        config_files: Iterable[str] = (),
    ) -> None:
        self.settings, self.places, self.log = settings, places, log
        secret_files = [*config_files, *env_files(settings, places)]
        self.confinement = Confinement(settings, places, secret_files)
        self.workspace = Workspace(places, self.confinement.secrets)
        self.starter = Starter(kernels, settings, places, self.confinement)
        self.replays = Replays()
        self._on_change = on_change
        self._changes: dict[str, dict[str, bool]] = {}
        self._parts: Parts | None = None
        self._opening = asyncio.Lock()
        self._stopped = False

    @property
    def working(self) -> bool:
        return self._parts is not None and (
            self._parts.sessions.working or self._parts.tasks.working
        )

    @property
    def has_record(self) -> bool:
        return self._parts is not None or Store.exists(self.places.state)

    @property
    def isolation(self) -> Isolation:
        """Of the default provider. It may block on the first probe of the sandbox."""
        return self.starter.specs.default_elsewhere() or self.confinement.isolation

    @property
    def has_providers(self) -> bool:
        return bool(self.settings.providers) or self.starter.specs.on_gateway

    async def offer(self) -> Offer:
        try:
            specs = await self.starter.specs.all()
        except KernelUnavailable as error:  # the rest is still worth telling
            self.log.warning("%s", error.message)
            specs = {}
        languages = {spec["language"].lower() for spec in specs.values()}
        languages |= {"shell"} if "python" in languages else set()
        usual, local = await asyncio.to_thread(lambda: (self.isolation, self.confinement.isolation))
        return Offer(sorted(languages), self.starter.specs.providers(specs, local), usual)

    def busy_kernels(self) -> list[str]:
        live = self._parts.sessions.live.values() if self._parts else ()
        return [run.record.kernel_id or "" for session in live for run in session.runs.values()]

    async def start(self) -> None:
        """Recover at once if there is a record. A server that no agent uses makes no files."""
        if self.has_record:
            try:
                await self.sessions()
            except StorageUnavailable as error:
                self.log.warning("%s", error)

    async def stop(self) -> None:
        self._stopped = True
        await self.replays.stop()
        async with self._opening:
            if self._parts:
                await self._parts.tasks.stop()
                await self._parts.sessions.stop()
                await self._parts.toolbox.stop()

    def check_enabled(self) -> None:
        if not self.settings.enabled:
            raise ExecutionDisabled(
                "Running code is turned off on this server.",
                "Its owner turns it on with `c.ExecAgentApp.enabled = True` in "
                "jupyter_server_config.py, or `--ExecAgentApp.enabled=True`, and a restart.",
            )

    async def sessions(self) -> Sessions:
        return (await self.parts()).sessions

    async def parts(self) -> Parts:
        if self._stopped:
            raise ExecutionDisabled("The server is shutting down.", "Call again once it is back.")
        # A caller that is cancelled must not leave the record half open, and locked.
        return self._parts or await asyncio.shield(self._open_once())

    async def _open_once(self) -> Parts:
        async with self._opening:
            self._parts = self._parts or await self._open()
            return self._parts

    async def _open(self) -> Parts:
        store = await asyncio.to_thread(Store, self.places.state)
        with contextlib.suppress(OSError):  # a kernel's policy hides only what exists by then
            data_dir().mkdir(parents=True, exist_ok=True)
        notebooks = Notebooks(
            store,
            Folder(self.places.notebooks),
            self.log,
            lambda session_id: self._announce(session_id, None, False),
        )
        pool = Pool(self.starter, self.settings, self.log)
        sessions = Sessions(
            Host(
                self.settings,
                self.places,
                self.workspace,
                store,
                notebooks,
                self.starter,
                pool,
                self.log,
                self._announce,
                self._on_kernel,
            )
        )
        try:
            toolbox = await asyncio.to_thread(Toolbox, sessions)
            tasks = Tasks(sessions)
            await sessions.start()
            tasks.start()
        except BaseException:
            store.close()
            raise
        isolation = await asyncio.to_thread(lambda: self.isolation)
        level = logging.WARNING if isolation.backend == "none" else logging.INFO
        self.log.log(level, "Agents' code is %s.", isolation.description)
        return Parts(sessions, toolbox, tasks)

    async def _on_kernel(self, session_id: str, kernel: Kernel) -> None:
        if self._parts:
            await self._parts.toolbox.serve(session_id, kernel)

    def _announce(self, session_id: str, run_id: str | None, is_job_status: bool) -> None:
        if not self._changes:
            asyncio.get_running_loop().call_later(_BATCH_SECS, self._send_changes)
        runs = self._changes.setdefault(session_id, {})
        if run_id:
            runs[run_id] = runs.get(run_id, False) or is_job_status

    def _send_changes(self) -> None:
        changes, self._changes = self._changes, {}
        if self._parts is None or self._stopped:
            return
        sessions = self._parts.sessions
        for session_id, runs in changes.items():
            found = sessions.live.get(session_id) or sessions.host.store.session(session_id)
            self._on_change(
                {
                    "session_id": session_id,
                    "state": sessions.state(found.record) if found else "deleted",
                    "run_ids": list(runs),
                    "job_ids": [run_id for run_id, is_job_status in runs.items() if is_job_status],
                }
            )
