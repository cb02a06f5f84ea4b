"""Enforces a run's timeout and resource limits: first an interrupt, then a kill."""

import asyncio
import contextlib
from collections.abc import Callable

from ..clock import Clock
from ..kernels.kernel import Kernel
from ..kernels.resources import LimitExceeded, ResourceMonitor
from .live import LiveRun
from .remote.lost_messages import LostMessageDetector
from .state import Intervention, Phase, Stop

_TICK_SECS = 0.1
_PING_SECS = 0.5
# Added to the grace period when the kernel runs no code of ours, and so cannot be interrupted.
_UNRESPONSIVE_SECS = 5
# How long a run that is stopped, or past its timeout, may go on hashing or copying large files.
_COLLECTION_GRACE_SECS = 1


class Watchdog:
    """Watches a run that was sent, until the kernel has answered or has exited."""

    def __init__(
        self,
        run: LiveRun,
        kernel: Kernel,
        monitor: ResourceMonitor | None,
        *,
        grace_secs: float,
        is_blocked: Callable[[], bool],
        clock: Clock,
    ) -> None:
        """`is_blocked` tells whether someone else's code is ahead of this run in the kernel."""
        self._run = run
        self._state = run.state
        self._kernel = kernel
        self._monitor = monitor
        self._grace_secs = grace_secs
        self._is_blocked = is_blocked
        self._clock = clock
        self._pinged_at = clock()
        self._stopping_since: float | None = None
        self._interrupts_sent = 0
        self._lost_messages = None
        if not kernel.capabilities.is_local:
            self._lost_messages = LostMessageDetector(run, kernel, clock)

    async def watch(self) -> None:
        run, kernel, monitor = self._run, self._kernel, self._monitor
        run.restart_timeout()
        # A task of its own, so that a slow sample delays neither a timeout nor a kernel's exit.
        sampling = asyncio.create_task(self._enforce_limits(monitor)) if monitor else None
        try:
            while not self._is_over():
                run.wakeup.clear()
                await self._check()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_TICK_SECS):
                        await run.wakeup.wait()
        finally:
            if sampling:
                sampling.cancel()
        if monitor and not kernel.exited.done():
            await self._enforce_limits_at_end(monitor)
        if self._lost_messages:
            await self._lost_messages.finish()
        if kernel.stopping:  # a shutdown interrupts first, which is not the code's own failure
            await asyncio.shield(kernel.exited)

    def _is_over(self) -> bool:
        return (
            self._kernel.exited.done()
            or self._state.phase is Phase.ANSWERED
            or self._state.intervention is Intervention.ABANDONED
        )

    async def _check(self) -> None:
        if self._is_blocked():  # that time counts toward neither the timeout nor the grace period
            self._run.restart_timeout()
            self._stopping_since = None
            return
        if self._lost_messages:
            self._lost_messages.check()
        self._ping_if_silent()
        self._enforce_timeout()
        if self._state.stop:
            await self._interrupt_or_kill()

    def _ping_if_silent(self) -> None:
        """If a message is overdue, the answer to a later request shows that it will not come."""
        now = self._clock()
        if self._state.phase is not Phase.EXECUTING and now - self._pinged_at > _PING_SECS:
            self._state.on_ping_sent(self._kernel.ping())
            self._pinged_at = now

    def _enforce_timeout(self) -> None:
        run = self._run
        if self._state.stop or self._clock() <= run.deadline:
            return
        message = f"The run passed its timeout of {run.timeout_secs:g} s."
        if run.request.profile and not run.request.timeout_secs:
            message += f" That is the limit of the profile {run.request.profile!r}."
        run.ask_to_stop(Stop("timeout", "Timeout", message))

    async def _interrupt_or_kill(self) -> None:
        """An interrupt waits for the code to start, and is never sent after its end."""
        state, now = self._state, self._clock()
        is_executing = state.phase is Phase.EXECUTING
        if self._stopping_since is None or (is_executing and not state.was_interrupted):
            self._stopping_since = now
        waited = now - self._stopping_since
        # The second interrupt is for code in os.system(), which swallows the first.
        interrupts_due = 1 if waited < self._grace_secs / 2 else 2
        kill_after = self._grace_secs if is_executing else self._grace_secs + _UNRESPONSIVE_SECS
        if is_executing and self._interrupts_sent < interrupts_due:
            self._interrupts_sent += 1
            state.on_interrupted()
            await self._kernel.interrupt(self._run.subshell_request_id)
        elif waited > kill_after:
            await self._kill_or_abandon()

    async def _kill_or_abandon(self) -> None:
        # If it was the server that stalled, the kernel's answer is waiting to be read.
        self._kernel.connection.poll()
        if self._is_over():
            return
        if self._run.subshell_request_id and not self._state.is_over_limit:
            self._state.on_abandoned()  # a kill would take the main thread's work too
        else:
            await self._kill()

    async def _kill(self) -> None:
        self._state.on_killed()
        await self._kernel.kill()

    async def _enforce_limits(self, monitor: ResourceMonitor) -> None:
        while True:
            await asyncio.sleep(_TICK_SECS)
            if not self._state.stop and not self._is_blocked():
                self._stop_if_exceeded(await asyncio.to_thread(monitor.sample))
            elif self._state.was_interrupted and await _must_be_killed(monitor):
                # Keep enforcing limits after the interrupt. Kill child processes first, and the
                # kernel only if it is still over.
                await asyncio.to_thread(monitor.kill_new_processes)
                if await _must_be_killed(monitor):
                    await self._kill()

    async def _enforce_limits_at_end(self, monitor: ResourceMonitor) -> None:
        state = self._state
        if not state.stop:
            self._stop_if_exceeded(monitor.check_at_end())
        # The processes that started during a subshell's cell may be the main thread's.
        if state.is_over_limit or (state.was_interrupted and not self._run.subshell_request_id):
            await asyncio.to_thread(monitor.kill_new_processes)

    def _stop_if_exceeded(self, exceeded: LimitExceeded | None) -> None:
        if exceeded:
            self._run.ask_to_stop(Stop("failed", exceeded.error_type, exceeded.message))


async def _must_be_killed(monitor: ResourceMonitor) -> bool:
    return await asyncio.to_thread(monitor.reason_to_kill) is not None


class CollectionTimer:
    """Applies a run's timeout, or a stop, to the hashing and copying of its large files."""

    def __init__(self, run: LiveRun, clock: Clock) -> None:
        self.has_expired = False
        """Whether `is_up` has returned True, and so whether a file was given up."""
        self._run = run
        self._clock = clock
        self._started_at = clock()

    def is_up(self) -> bool:
        """Any thread may call this."""
        if self._clock() > max(self._started_at, self._run.deadline) + _COLLECTION_GRACE_SECS:
            self.has_expired = True
        return self.has_expired
