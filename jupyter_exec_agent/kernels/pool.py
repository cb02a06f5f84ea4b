"""Kernels that wait, started and confined, for a session. None has run anyone's code."""

import asyncio
import logging
from collections import deque

from ..errors import ExecAgentError
from ..settings import ExecAgentSettings
from . import bootstrap
from .kernel import Kernel
from .starter import Recipe, Starter


class Pool:
    def __init__(self, starter: Starter, settings: ExecAgentSettings, log: logging.Logger) -> None:
        self._starter, self._settings, self._log = starter, settings, log
        self._recipe: Recipe | None = None
        self._warm: deque[asyncio.Task[Kernel | None]] = deque()

    async def take(self, recipe: Recipe) -> Kernel:
        """A warm kernel if they follow this recipe, else a new one. The pool then fills."""
        if recipe != self._recipe:
            await self.drain()
            self._recipe = recipe
        kernel = None
        while self._warm and kernel is None:
            kernel = await self._warm.popleft()
            if kernel and (kernel.ended.done() or kernel.stopping):
                await kernel.kill()
                kernel = None
        kernel = kernel or await self._starter.start(recipe)
        while len(self._warm) < self._settings.warm_kernels and recipe == self._recipe:
            self._warm.append(asyncio.create_task(self._warm_up(recipe)))
        return kernel

    async def drain(self) -> None:
        warm, self._warm, self._recipe = self._warm, deque(), None
        for task in warm:
            task.cancel()
        found = await asyncio.gather(*warm, return_exceptions=True)
        await asyncio.gather(*(kernel.kill() for kernel in found if isinstance(kernel, Kernel)))

    async def _warm_up(self, recipe: Recipe) -> Kernel | None:
        await asyncio.sleep(0.05)  # the caller's first run goes first
        try:
            kernel = await self._starter.start(recipe)
        except ExecAgentError as error:
            self._log.warning("A warm kernel did not start: %s", error.message)
            return None
        try:
            if self._settings.preload and kernel.instrumented:
                reply = await kernel.run_silently(bootstrap.preload_code(self._settings.preload))
                if reply.content["status"] != "ok":
                    self._log.warning("preload failed: %s", reply.content.get("evalue"))
        except ExecAgentError:
            pass  # `take` sees that it has ended
        except asyncio.CancelledError:
            await kernel.kill()
            raise
        return kernel
