"""Holds a session's kernel: starts it on demand, and notices when it has exited."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from ..errors import ExecAgentError
from ..kernels.connection import Message
from ..kernels.kernel import Kernel
from ..kernels.project import LacksIpykernel
from ..record.records import SessionRecord
from .kernel_starter import KernelStarter

# How long after a process has ended its kernel may take to report the exit.
_EXIT_REPORT_SECS = 10


class KernelSlot:
    """The place for one session's kernel. It is empty, starting a kernel, or holding one."""

    def __init__(
        self, session: SessionRecord, starter: KernelStarter, log: logging.Logger, *, is_new: bool
    ) -> None:
        self.kernel: Kernel | None = None
        self.loss_reason = None if is_new else "the server was restarted"
        """Why the previous kernel is gone, in words that can follow "because"."""
        self.queue_reason: str | None = None
        """Why a scheduler holds back the kernel that is starting."""
        self._session = session
        self._starter = starter
        self._log = log
        self._on_message: Callable[[Message], None] = lambda _: None
        self._on_change: Callable[[], None] = lambda: None
        self._startup: asyncio.Task[Kernel] | None = None
        self._background_tasks: set[asyncio.Task[None]] = set()

    def listen(self, on_message: Callable[[Message], None], on_change: Callable[[], None]) -> None:
        """`on_change` is called when a kernel starts, is queued, exits or is released."""
        self._on_message = on_message
        self._on_change = on_change

    @property
    def starting(self) -> bool:
        return self._startup is not None and not self._startup.done()

    @property
    def ready_kernel(self) -> Kernel | None:
        """The kernel, unless it has exited or is being stopped."""
        kernel = self.kernel
        return kernel if kernel and not kernel.exited.done() and not kernel.stopping else None

    @property
    def healthy_kernel(self) -> Kernel | None:
        """The kernel, if `drop_unusable_kernel` would find nothing wrong with it."""
        kernel = self.ready_kernel
        with contextlib.suppress(OSError):
            if kernel and not kernel.process_has_exited and not self._starter.lost_workspace():
                return kernel
        return None

    def start(self) -> asyncio.Task[Kernel]:
        """The task that starts a kernel. Callers share it, so none may cancel it."""
        if self._startup is None or self._startup.done():
            self._startup = asyncio.create_task(self._start_kernel(self.kernel))
            self._startup.add_done_callback(self._on_startup_done)
        return self._startup

    async def start_and_wait(self, remote_wait_secs: float) -> None:
        """Start a kernel, and raise if that fails while we wait.

        A remote kernel is not waited for in a scheduler's queue, nor past `remote_wait_secs`.
        """
        startup = self.start()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(remote_wait_secs if self._session.remote else None):
                while not startup.done() and not self.queue_reason:
                    await asyncio.wait([startup], timeout=0.1)
        if startup.done() and not startup.cancelled():
            startup.result()

    async def wait_until_started(self) -> None:
        """If a kernel is starting, wait until it has, or has failed to."""
        while self._startup and not self._startup.done():
            await asyncio.wait([self._startup])

    async def drop_unusable_kernel(self) -> None:
        """Called before a run, so that it gets a new kernel and does not fail on a broken one."""
        kernel = self.ready_kernel
        if kernel and kernel.process_has_exited:
            await asyncio.wait([kernel.exited], timeout=_EXIT_REPORT_SECS)
        elif kernel and self._starter.lost_workspace():
            self.release("the workspace was deleted or replaced")

    def release(self, reason: str | None) -> None:
        """Begin to shut the kernel down. `wait_closed` waits for that.

        There is no reason if nothing is lost with it.
        """
        kernel, self.kernel = self.kernel, None
        # A second cancellation would cut the first one's clean-up short.
        if self._startup and not self._startup.cancelling():
            self._startup.cancel()
        if kernel:
            self.loss_reason = reason or self.loss_reason
            self._in_background(kernel.kill())
        self._on_change()

    async def wait_closed(self) -> None:
        tasks: list[asyncio.Task[Any]] = list(self._background_tasks)
        if self._startup:
            tasks.append(self._startup)
        if tasks:
            await asyncio.wait(tasks)

    async def _start_kernel(self, previous: Kernel | None) -> Kernel:
        restarted_id = None
        if previous:
            kernel_exit = await asyncio.shield(previous.exited)
            self.loss_reason = f"the last one {kernel_exit.cause}"
            restarted_id = await previous.clean_up_after_exit()
        config = await self._starter.config()
        self.kernel = None  # not sooner, so that `release` can still shut down a restarted one
        isolation_before = self._session.isolation.description
        kernel = await self._starter.start(config, restarted_id, self._on_queued)
        isolation_now = self._session.isolation.description
        if self.loss_reason and isolation_now != isolation_before:
            # The next run's notice says this, and so puts it in the record.
            self.loss_reason += f" (code was {isolation_before}, and is now {isolation_now})"
        self.kernel = kernel
        kernel.on_message = self._on_message
        self._in_background(self._handle_exit(kernel))
        if not self._session.environment:  # this task sends its query before any run is sent
            self._in_background(self._starter.record_environment(kernel))
        return kernel

    async def _handle_exit(self, kernel: Kernel) -> None:
        """Wait for the kernel to exit, and then empty the slot."""
        kernel_exit = await asyncio.shield(kernel.exited)
        self._on_change()
        if self._has_moved_on_from(kernel):
            return
        self.loss_reason = f"the last one {kernel_exit.cause}"
        restarted_id = await kernel.clean_up_after_exit()
        if self._has_moved_on_from(kernel):
            return
        if restarted_id:
            # After a restart from Lab, the person's console is on the new kernel, so join it.
            with contextlib.suppress(ExecAgentError):
                await self.start()
        else:
            self.kernel = None
            self._on_change()

    def _has_moved_on_from(self, kernel: Kernel) -> bool:
        return self.kernel is not kernel or self.starting

    def _on_queued(self, reason: str | None) -> None:
        if reason != self.queue_reason:
            self.queue_reason = reason
            self._on_change()

    def _on_startup_done(self, startup: asyncio.Task[Kernel]) -> None:
        error = None if startup.cancelled() else startup.exception()
        if error and not isinstance(error, LacksIpykernel):  # that is the agent's to ask for
            self._log.warning("%s got no kernel: %s", self._session.session_id, error)
            cause = error.message if isinstance(error, ExecAgentError) else str(error)
            self.loss_reason = self.loss_reason or f"the first did not start ({cause})"
        self._on_change()

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._background_tasks.add(task)
        task.add_done_callback(self._background_tasks.discard)
