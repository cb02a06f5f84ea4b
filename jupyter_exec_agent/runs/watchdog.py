"""Sees a run through on its kernel: the deadline, the limits, the interrupt and the kill."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from ..kernels.kernel import Kernel
from ..kernels.resources import ResourceMonitor
from .remote.lost_messages import LostMessageDetector
from .state import LiveRun, Stop

_TICK_SECS, _SILENCE_SECS = 0.1, 0.5
# On top of the grace, for a kernel that could not be interrupted because it ran no code of ours.
_UNRESPONSIVE_SECS = 5


class Watchdog:
    def __init__(
        self,
        run: LiveRun,
        kernel: Kernel,
        meter: ResourceMonitor | None,
        grace_secs: float,
        waits_its_turn: Callable[[], bool],
    ) -> None:
        """`waits_its_turn` tells whether someone else's code is ahead of this run in the kernel."""
        self._run, self._kernel, self._meter = run, kernel, meter
        self._grace_secs, self._waits_its_turn = grace_secs, waits_its_turn
        self._nudged_at = time.monotonic()
        self._start_timeout(time.monotonic())
        self._stopping_since: float | None = None
        self._interrupts = 0
        self._gaps = None if kernel.local else LostMessageDetector(run, kernel)

    async def until_it_ends(self) -> None:
        run, kernel, meter = self._run, self._kernel, self._meter
        # Apart from this loop, so that a slow sample delays neither a deadline nor a death.
        limits = asyncio.create_task(self._watch_limits())
        try:
            while not kernel.exited.done() and not run.answered and not run.abandoned:
                run.progress.clear()
                await self._check(time.monotonic())
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_TICK_SECS):
                        await run.progress.wait()
        finally:
            limits.cancel()
        if meter and not kernel.exited.done():
            if not run.stop and (over := meter.overrun()):
                run.ask_to_stop(Stop("failed", *over))
            # The processes that began during a subshell's cell may be the main thread's.
            if (run.interrupted and not run.subshell_request) or run.is_over_limit:
                await asyncio.to_thread(meter.kill_new_processes)
        if self._gaps:
            await self._gaps.close()
        if kernel.stopping:  # a shutdown interrupts first, which is not the code's own failure
            await asyncio.shield(kernel.exited)

    def _start_timeout(self, now: float) -> None:
        if not self._run.stop:
            self._run.deadline = now + self._run.timeout_secs

    async def _watch_limits(self) -> None:
        run, meter = self._run, self._meter
        while meter:
            await asyncio.sleep(_TICK_SECS)
            if not run.stop and not self._waits_its_turn():
                if over := await asyncio.to_thread(meter.sample):
                    run.ask_to_stop(Stop("failed", *over))
            elif run.interrupted and await asyncio.to_thread(meter.runaway) is not None:
                # The grace is no time to grow in. The kernel is spared if its children will do.
                await asyncio.to_thread(meter.kill_new_processes)
                if await asyncio.to_thread(meter.runaway):
                    run.killed = True
                    await self._kernel.kill()

    async def _check(self, now: float) -> None:
        run = self._run
        if self._waits_its_turn():
            self._start_timeout(now)
            self._stopping_since = None
            return
        if self._gaps:
            self._gaps.check(now)
        is_executing = run.begun and not run.reply and not run.idle
        if not is_executing and now - self._nudged_at > _SILENCE_SECS:
            # A message is missing. The answer to a later request shows that it will not come.
            run.nudges.add(self._kernel.ping())
            self._nudged_at = now
        if now > run.deadline and not run.stop:
            message = f"The run passed its timeout of {run.timeout_secs:g} s."
            if run.request.profile and not run.request.timeout_secs:
                message += f" That is the limit of the profile {run.request.profile!r}."
            run.ask_to_stop(Stop("timeout", "Timeout", message))
        if run.stop:
            await self._stop(now, is_executing)

    async def _stop(self, now: float, is_executing: bool) -> None:
        """An interrupt waits for the code to begin, and is never sent after its end."""
        run = self._run
        if self._stopping_since is None or (is_executing and not run.interrupted):
            self._stopping_since = now
        waited = now - self._stopping_since
        # The second one is for code that was waiting in os.system(), which swallows the first.
        if is_executing and self._interrupts < (1 if waited < self._grace_secs / 2 else 2):
            self._interrupts += 1
            run.interrupted = True
            await self._kernel.interrupt(run.subshell_request)
        elif waited > self._grace_secs + (0 if is_executing else _UNRESPONSIVE_SECS):
            # If it was the server that stalled, the kernel's answer is waiting to be read.
            self._kernel.connection.poll()
            if run.answered or self._kernel.exited.done():
                return
            if run.subshell_request and not run.is_over_limit:
                run.abandoned = True  # killing the kernel would take the main thread's work too
            else:
                run.killed = True
                await self._kernel.kill()
