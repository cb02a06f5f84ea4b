"""Gives each kernel what its session has been granted, and takes away what has been revoked."""

import asyncio
import logging
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..errors import StorageUnavailable
from ..kernels.kernel import Kernel
from ..kernels.session_files import PACKAGES_FOLDER
from ..models import Notice
from ..network.dialer import Dialer
from ..network.proxy import KernelProxy
from ..record.access import AccessTable
from ..sessions.session import Session
from ..workers import INSTALL
from .grants import Grants
from .packages.installer import Installer
from .packages.lending import lend
from .replacement import KernelReplacer
from .wording import describe_replacement

T = TypeVar("T")


@dataclass
class _Attached:
    """A live kernel, and what serves it."""

    kernel: Kernel
    proxy: KernelProxy | None = None
    lent: list[str] = field(default_factory=list)
    lending: asyncio.Lock = field(default_factory=asyncio.Lock)


class Enforcer:
    """Hosts and packages change in a live kernel. Paths take a new one."""

    def __init__(
        self,
        *,
        grants: Grants,
        table: AccessTable,
        installer: Installer,
        replacer: KernelReplacer,
        dialer: Dialer,
        log: logging.Logger,
    ) -> None:
        self._grants = grants
        self._table = table
        self._installer = installer
        self._replacer = replacer
        self._dialer = dialer
        self._log = log
        self._attached: dict[str, _Attached] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    async def attach(self, session: Session, kernel: Kernel) -> None:
        """For each kernel that a session gets, before any run is sent there."""
        attached = self._attached[session.id] = _Attached(kernel)

        def forget(_: object) -> None:
            if self._attached.get(session.id) is attached:
                del self._attached[session.id]
            if attached.proxy:
                self.in_background(attached.proxy.wait_closed())

        kernel.exited.add_done_callback(forget)
        attached.proxy = await KernelProxy.start(kernel, session.network, self._dialer, self._log)
        for problem in await self._update(session.id):
            self._log.warning("%s: %s", session.id, problem)
        if not self._grants.paths(session.id).includes(kernel.granted_paths):
            self.narrow(session, kernel.id, "a grant was revoked as its kernel started", None)

    async def update(self, asking_session_id: str | None = None) -> list[str]:
        """Bring every kernel's hosts and packages up to date.

        Returns a sentence on each thing that does not work for the session that asked.
        """
        session_ids = list(self._attached)
        problems = await asyncio.gather(*map(self._update, session_ids))
        return dict(zip(session_ids, problems, strict=True)).get(asking_session_id or "", [])

    def narrow(
        self, session: Session, subject_id: str, cause: str, user: str | None
    ) -> asyncio.Task[None]:
        """Replace the kernel if it has a path that it should not, and tell the agent."""

        async def replace_and_tell() -> None:
            replacement = await self._replacer.replace(session, cause, user, only_to_narrow=True)
            if text := describe_replacement(replacement.restore, replacement.problem):
                notice = Notice(code="access_revoked", message=text)
                self.tell(session.id, f"{subject_id}-kernel", notice)

        return self.in_background(replace_and_tell())

    def tell(self, session_id: str, subject_id: str, notice: Notice) -> None:
        try:
            self._table.tell(session_id, subject_id, notice)
        except StorageUnavailable as error:
            self._log.warning("%s will not be told of %s: %s", session_id, subject_id, error)

    def in_background(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """It goes on if its caller hangs up, and until `stop`."""

        def finish(task: asyncio.Task[T]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and task.exception():
                self._log.error("A change of access failed", exc_info=task.exception())

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finish)
        return task

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _update(self, session_id: str) -> list[str]:
        attached = self._attached.get(session_id)
        if attached is None:
            return []
        problems = await attached.proxy.update() if attached.proxy else []
        try:
            await self._lend_packages(session_id, attached)
        except OSError as error:
            problems.append(f"The packages could not be given to the kernel: {error}.")
        return problems

    async def _lend_packages(self, session_id: str, attached: _Attached) -> None:
        python, folder = attached.kernel.python, attached.kernel.lent_folder
        if python is None or folder is None:
            return
        async with attached.lending:
            names = list(self._grants.installations(session_id, python.environment_id))
            if names != attached.lent:
                installations = [self._installer.folder / name for name in names]
                await INSTALL.run(lend, installations, folder / PACKAGES_FOLDER)
                attached.lent = names
