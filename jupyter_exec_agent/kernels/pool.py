"""Kernels that wait, started and confined, for a session. None has run anyone's code."""

import asyncio
import logging
import time
from collections import deque

from ..errors import ExecAgentError
from ..settings import ExecAgentSettings
from . import bootstrap
from .kernel import Kernel
from .starter import Recipe, Starter

_PRELOAD_SECS = 60
Warming = asyncio.Task[Kernel | None]


class Pool:
    def __init__(self, starter: Starter, settings: ExecAgentSettings, log: logging.Logger) -> None:
        self.used_at = time.monotonic()
        self._starter, self._settings, self._log = starter, settings, log
        self._recipe: Recipe | None = None
        self._warm: deque[Warming] = deque()
        self._leaving: set[asyncio.Task[None]] = set()

    async def take(self, recipe: Recipe) -> Kernel:
        """A warm kernel if they follow this recipe, else a new one. The pool then fills."""
        if recipe != self._recipe:
            self.empty()
        self._recipe, self.used_at = recipe, time.monotonic()
        kernel = await self._take_warm(recipe) or await self._starter.start(recipe)
        self.used_at = time.monotonic()
        while len(self._warm) < self._settings.warm_kernels and recipe == self._recipe:
            self._warm.append(asyncio.create_task(self._warm_up(recipe)))
        return kernel

    def empty(self) -> None:
        self._recipe = None
        while self._warm:
            self._discard(self._warm.popleft())

    async def close(self) -> None:
        self.empty()
        await asyncio.gather(*self._leaving)

    async def _take_warm(self, recipe: Recipe) -> Kernel | None:
        while self._warm and recipe == self._recipe:
            warming = self._warm.popleft()
            try:
                kernel = await asyncio.shield(warming)
            except asyncio.CancelledError:
                self._discard(warming)
                raise
            if kernel and not (
                kernel.ended.done() or kernel.stopping or kernel.has_exited or kernel.has_run_code
            ):
                return kernel
            self._discard(warming)
        return None

    def _discard(self, warming: Warming) -> None:
        async def let_go() -> None:
            (kernel,) = await asyncio.gather(warming, return_exceptions=True)
            # Warm kernels show in Lab. One that a person has run code in is theirs to keep.
            if isinstance(kernel, Kernel) and not kernel.has_run_code:
                await kernel.kill()

        warming.cancel()
        task = asyncio.create_task(let_go())
        self._leaving.add(task)
        task.add_done_callback(self._leaving.discard)

    async def _warm_up(self, recipe: Recipe) -> Kernel | None:
        await asyncio.sleep(0.05)  # the caller's first run goes first
        try:
            kernel = await self._starter.start(recipe)
            try:
                await self._preload(kernel)
            except BaseException:
                await kernel.kill()
                raise
        except ExecAgentError as error:
            self._log.warning("A warm kernel did not start: %s", error.message)
        except TimeoutError:
            self._log.warning("preload took over %d s, so no kernel is kept warm.", _PRELOAD_SECS)
        else:
            return kernel
        return None

    async def _preload(self, kernel: Kernel) -> None:
        if self._settings.preload and kernel.instrumented:
            async with asyncio.timeout(_PRELOAD_SECS):
                reply = await kernel.run_silently(bootstrap.preload_code(self._settings.preload))
            if reply.content["status"] != "ok":
                self._log.warning("preload failed: %s", reply.content.get("evalue"))
