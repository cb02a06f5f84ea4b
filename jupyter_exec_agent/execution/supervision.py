"""Sees a run through on its kernel: the deadline, the limits, the interrupt and the kill."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from ..kernels.kernel import Kernel
from .limits import Meter
from .run import LiveRun, Stop

_TICK_SECS, _SILENCE_SECS = 0.1, 1.0


class Supervision:
    def __init__(
        self,
        run: LiveRun,
        kernel: Kernel,
        meter: Meter | None,
        grace_secs: float,
        waits_its_turn: Callable[[], bool],
    ) -> None:
        """`waits_its_turn` tells whether someone else's code is ahead of this run in the kernel."""
        self._run, self._kernel, self._meter = run, kernel, meter
        self._grace_secs, self._waits_its_turn = grace_secs, waits_its_turn
        self._sampled_at = self._nudged_at = time.monotonic()
        self._deadline = time.monotonic() + run.timeout_secs
        self._stopping_since: float | None = None
        self._interrupts = 0

    async def until_it_ends(self) -> None:
        run, kernel = self._run, self._kernel
        while not kernel.ended.done() and not self._has_ended():
            now = time.monotonic()
            if self._waits_its_turn():
                self._deadline = now + run.timeout_secs
            else:
                await self._check(now)
            if not self._has_ended():
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_TICK_SECS):
                        await run.progress.wait()
                run.progress.clear()
        if run.interrupted and self._meter and not kernel.ended.done():
            await asyncio.to_thread(self._meter.kill_new_processes)
        if kernel.stopping:  # a shutdown interrupts first, which is not the code's own failure
            await asyncio.shield(kernel.ended)

    def _has_ended(self) -> bool:
        run = self._run
        return run.idle and (run.reply is not None or run.record.actor == "human" or run.overtaken)

    async def _check(self, now: float) -> None:
        run = self._run
        if now - self._nudged_at > _SILENCE_SECS and (not run.begun or run.reply or run.idle):
            # A message is missing. The answer to a later request shows that it will not come.
            run.nudges.add(self._kernel.nudge())
            self._nudged_at = now
        if run.reply:
            return
        if now > self._deadline:
            run.ask_to_stop(
                Stop("timeout", "Timeout", f"The run passed its timeout of {run.timeout_secs:g} s.")
            )
        if self._meter and not run.stop and now - self._sampled_at >= _TICK_SECS:
            if passed := await asyncio.to_thread(self._meter.sample):
                run.ask_to_stop(Stop("failed", *passed))
            self._sampled_at = time.monotonic()
        if run.stop and not run.reply and not run.idle:
            await self._stop(now)

    async def _stop(self, now: float) -> None:
        run = self._run
        # An interrupt waits for the code to begin, and is never sent after its reply.
        if run.begun and not run.interrupted:
            self._stopping_since = None
        self._stopping_since = self._stopping_since or now
        waited = now - self._stopping_since
        # The second one is for code that was waiting in os.system(), which swallows the first.
        if run.begun and self._interrupts < (1 if waited < self._grace_secs / 2 else 2):
            self._interrupts += 1
            run.interrupted = True
            await self._kernel.interrupt()
        elif waited > (self._grace_secs if run.begun else self._grace_secs + 5):
            await self._kernel.kill("was killed")
