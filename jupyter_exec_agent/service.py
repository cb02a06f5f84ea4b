"""Builds the parts, and opens the record only when it is needed."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .audit.replay.manager import ReplayManager
from .changes import ChangeNotifier, SessionChange
from .errors import ExecutionDisabled, KernelUnavailable, StorageUnavailable
from .kernels.factory import KernelFactory
from .kernels.kernel import Kernel
from .kernels.pool import KernelPool
from .models import Isolation, Provider
from .record.notebooks import NotebookWriter
from .record.store import Store
from .runs.host import Host
from .sandbox.confinement import Confinement
from .sessions.manager import SessionManager
from .settings import ExecAgentSettings, Paths, data_dir
from .tasks import TaskManager
from .toolbox.box import Toolbox
from .toolbox.config import env_files
from .workspace.folder import Folder
from .workspace.workspace import Workspace


@dataclass(frozen=True)
class Managers:
    """Those that need the record."""

    store: Store
    notebooks: NotebookWriter
    sessions: SessionManager
    toolbox: Toolbox
    tasks: TaskManager


@dataclass(frozen=True)
class Capabilities:
    languages: list[str]
    providers: dict[str, Provider]
    isolation: Isolation


class Service:
    def __init__(
        self,
        settings: ExecAgentSettings,
        paths: Paths,
        kernels: Any,
        log: logging.Logger,
        on_change: Callable[[dict[str, Any]], None],
        config_files: Iterable[str] = (),
    ) -> None:
        self.settings, self.paths, self.log = settings, paths, log
        secret_files = [*config_files, *env_files(settings, paths)]
        self.confinement = Confinement(settings, paths, secret_files)
        self.workspace = Workspace(paths, self.confinement.secrets)
        self.kernel_factory = KernelFactory(kernels, settings, paths, self.confinement)
        self.replays = ReplayManager()
        self._on_change = on_change
        self._changes = ChangeNotifier(self._publish_change)
        self._managers: Managers | None = None
        self._opening = asyncio.Lock()
        self._stopped = False

    @property
    def working(self) -> bool:
        return self._managers is not None and (
            self._managers.sessions.working or self._managers.tasks.working
        )

    @property
    def has_record(self) -> bool:
        return self._managers is not None or Store.exists(self.paths.state)

    @property
    def isolation(self) -> Isolation:
        """Of the default provider. It may block on the first probe of the sandbox."""
        return self.kernel_factory.specs.default_elsewhere() or self.confinement.isolation

    @property
    def has_providers(self) -> bool:
        return bool(self.settings.providers) or self.kernel_factory.specs.on_gateway

    async def capabilities(self) -> Capabilities:
        try:
            specs = await self.kernel_factory.specs.all()
        except KernelUnavailable as error:  # the rest is still worth telling
            self.log.warning("%s", error.message)
            specs = {}
        languages = {spec["language"].lower() for spec in specs.values()}
        languages |= {"shell"} if "python" in languages else set()
        usual, local = await asyncio.to_thread(lambda: (self.isolation, self.confinement.isolation))
        return Capabilities(
            sorted(languages), self.kernel_factory.specs.providers(specs, local), usual
        )

    def busy_kernels(self) -> list[str]:
        live = self._managers.sessions.live.values() if self._managers else ()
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
            if self._managers:
                await self._managers.tasks.stop()
                await self._managers.sessions.stop()
                await self._managers.toolbox.stop()

    def check_enabled(self) -> None:
        if not self.settings.enabled:
            raise ExecutionDisabled(
                "Running code is turned off on this server.",
                "Its owner turns it on with `c.ExecAgentApp.enabled = True` in "
                "jupyter_server_config.py, or `--ExecAgentApp.enabled=True`, and a restart.",
            )

    async def sessions(self) -> SessionManager:
        return (await self.managers()).sessions

    async def managers(self) -> Managers:
        if self._stopped:
            raise ExecutionDisabled("The server is shutting down.", "Call again once it is back.")
        # A caller that is cancelled must not leave the record half open, and locked.
        return self._managers or await asyncio.shield(self._open_once())

    async def _open_once(self) -> Managers:
        async with self._opening:
            self._managers = self._managers or await self._open()
            return self._managers

    async def _open(self) -> Managers:
        store = await asyncio.to_thread(Store, self.paths.state)
        with contextlib.suppress(OSError):  # a kernel's policy hides only what exists by then
            data_dir().mkdir(parents=True, exist_ok=True)
        notebooks = NotebookWriter(
            store,
            Folder(self.paths.notebooks),
            self.log,
            self._changes.session_changed,
        )
        pool = KernelPool(self.kernel_factory, self.settings, self.log)
        sessions = SessionManager(
            Host(
                self.settings,
                self.paths,
                self.workspace,
                store,
                notebooks,
                self.kernel_factory,
                pool,
                self.log,
                self._changes,
                self._on_kernel,
            )
        )
        try:
            toolbox = await asyncio.to_thread(
                Toolbox, sessions, store, self.settings, self.paths, self._changes, self.log
            )
            tasks = TaskManager(sessions, store, self.settings, self._changes, self.log)
            await sessions.start()
            tasks.start()
        except BaseException:
            store.close()
            raise
        isolation = await asyncio.to_thread(lambda: self.isolation)
        level = logging.WARNING if isolation.backend == "none" else logging.INFO
        self.log.log(level, "Agents' code is %s.", isolation.description)
        return Managers(store, notebooks, sessions, toolbox, tasks)

    async def _on_kernel(self, session_id: str, kernel: Kernel) -> None:
        if self._managers:
            await self._managers.toolbox.serve(session_id, kernel)

    def _publish_change(self, change: SessionChange) -> None:
        if self._managers is None or self._stopped:
            return
        sessions, session_id = self._managers.sessions, change.session_id
        found = sessions.live.get(session_id) or self._managers.store.session(session_id)
        self._on_change(
            {
                "session_id": session_id,
                "state": sessions.state(found.record) if found else "deleted",
                "run_ids": change.run_ids,
                "job_ids": change.job_ids,
            }
        )
