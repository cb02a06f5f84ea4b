"""Where a session's kernel sits: it is started on demand, and replaced when it is gone."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any

from ..errors import ExecAgentError
from ..kernels.connection import Message
from ..kernels.factory import KernelConfig
from ..kernels.kernel import Kernel
from ..record import environment
from ..record.records import SessionRecord
from ..runs.host import Host


class KernelSlot:
    def __init__(
        self,
        host: Host,
        record: SessionRecord,
        env: dict[str, str],
        is_new: bool,
        on_message: Callable[[Message], None],
        on_change: Callable[[], None],
    ) -> None:
        self.kernel: Kernel | None = None
        self.used = False
        """Whether the kernel has run anything."""
        self.last_ending = None if is_new else "the server was restarted"
        """Why the kernel before this one is gone."""
        self.queued_because: str | None = None
        self._workspace: int | None = None
        self._host, self._record, self._env = host, record, env
        self._on_message, self._on_change = on_message, on_change
        self._arriving: asyncio.Task[Kernel] | None = None
        self._keepers: set[asyncio.Task[None]] = set()

    @property
    def starting(self) -> bool:
        return self._arriving is not None and not self._arriving.done()

    @property
    def ready(self) -> Kernel | None:
        kernel = self.kernel
        return kernel if kernel and not kernel.exited.done() and not kernel.stopping else None

    @property
    def sound(self) -> Kernel | None:
        """The kernel, if `inspect` would find nothing to do."""
        with contextlib.suppress(OSError):
            if (
                (kernel := self.ready)
                and not kernel.process_has_exited
                and not self._lost_workspace()
            ):
                return kernel
        return None

    def arrival(self) -> asyncio.Task[Kernel]:
        """The task that brings a kernel. Waiting for it must not cancel it."""
        if self._arriving is None or self._arriving.done():
            self._arriving = asyncio.create_task(self._arrive(self.kernel))
            self._arriving.add_done_callback(self._arrived)
        return self._arriving

    async def wait_for(self, arrival: asyncio.Task[Kernel]) -> None:
        """A remote kernel is not waited for in a queue, nor for longer than a call may take."""
        secs = self._host.settings.default_wait_secs if self._record.remote else None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(secs):
                while not arrival.done() and not self.queued_because:
                    await asyncio.wait([arrival], timeout=0.1)

    async def inspect(self) -> None:
        """Before a run: a kernel that is past use is replaced, and the run does not fail on it."""
        kernel = self.ready
        if kernel and kernel.process_has_exited:
            await asyncio.wait([kernel.exited], timeout=10)
        elif kernel and self._lost_workspace():
            self.release("the workspace was deleted or replaced")

    def release(self, reason: str) -> None:
        """Let the kernel go. `closed` waits until it has."""
        kernel, self.kernel = self.kernel, None
        if self._arriving and not self._arriving.cancelling():  # a second would end its clean-up
            self._arriving.cancel()
        if kernel:
            self.last_ending = reason
            self._own(kernel.kill())
        self._on_change()

    async def closed(self) -> None:
        if tasks := [*self._keepers, *filter(None, [self._arriving])]:
            await asyncio.wait(tasks)

    def _lost_workspace(self) -> bool:
        # Confinement grants a folder, and not the one that later takes its name.
        current = self._host.kernel_factory.workspace_generation()
        return current != self._workspace and self._record.isolation.backend != "none"

    async def _arrive(self, old: Kernel | None) -> Kernel:
        host, record = self._host, self._record
        restarted = None
        if old:
            self.last_ending = f"the last one {(await asyncio.shield(old.exited)).cause}"
            restarted = await old.restarted_id()
        config = await self._config()
        self.kernel = None  # until here, `release` could clear away a restarted one
        if restarted:
            kernel = await host.kernel_factory.attach(restarted, config)
        elif (
            config.policy
            and not config.env
            and record.cwd == "."
            and record.language in ("python", "shell")
        ):
            kernel = await host.pool.take(config)
        else:
            kernel = await host.kernel_factory.start(config, self._on_queued)
        try:
            await host.on_kernel(record.session_id, kernel)
            self._record_isolation(config)
        except BaseException:
            await kernel.kill()
            raise
        self._workspace = config.workspace
        self.kernel, self.used, kernel.on_message = kernel, False, self._on_message
        self._own(self._keep(kernel))
        if not record.environment:  # this task starts, and asks, before any run is sent
            self._own(self._describe(kernel))
        return kernel

    def _record_isolation(self, config: KernelConfig) -> None:
        """The settings or the kernelspec may have changed since the session's last kernel."""
        record, remote = self._record, config.policy is None
        if (record.isolation, record.remote) == (config.isolation, remote):
            return
        was, now = record.isolation.description, config.isolation.description
        self._host.store.save_session(
            record.model_copy(update={"isolation": config.isolation, "remote": remote})
        )
        record.isolation, record.remote = config.isolation, remote
        self._host.notebooks.changed(record.session_id)
        if was != now and self.last_ending:  # the next run's notice says this, and records it
            self.last_ending += f" (code was {was}, and is now {now})"

    async def _describe(self, kernel: Kernel) -> None:
        host, record = self._host, self._record
        with contextlib.suppress(ExecAgentError):
            record.environment = await environment.describe(host.paths, kernel.info, kernel.query)
            if kernel.workspace:
                record.environment["remote_workspace_dir"] = kernel.workspace
            host.store.save_session(record)
            host.notebooks.changed(record.session_id)

    async def _config(self) -> KernelConfig:
        cwd = self._host.workspace.resolve(self._record.cwd)
        return await self._host.kernel_factory.config(self._record.kernel_name, cwd, self._env)

    async def _keep(self, kernel: Kernel) -> None:
        ending = await asyncio.shield(kernel.exited)
        self._on_change()
        if self.kernel is not kernel or self.starting:
            return
        self.last_ending = f"the last one {ending.cause}"
        # After a restart from Lab, the person's console is on the new kernel. We join it there.
        restarted = await kernel.restarted_id()
        if self.kernel is kernel and not self.starting:
            if restarted:
                with contextlib.suppress(ExecAgentError):
                    await self.arrival()
            else:
                self.kernel = None
                self._on_change()

    def _on_queued(self, reason: str | None) -> None:
        if reason != self.queued_because:
            self.queued_because = reason
            self._on_change()

    def _arrived(self, task: asyncio.Task[Kernel]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._host.log.warning("%s got no kernel: %s", self._record.session_id, error)
            said = error.message if isinstance(error, ExecAgentError) else str(error)
            self.last_ending = self.last_ending or f"the first did not start ({said})"
        self._on_change()

    def _own(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._keepers.add(task)
        task.add_done_callback(self._keepers.discard)
