"""Kernels that wait, started and confined, for a session. None has run anyone's code."""

import asyncio
import logging
import time
from collections import deque

from ..errors import ExecAgentError
from ..settings import ExecAgentSettings
from . import bootstrap
from .factory import KernelConfig, KernelFactory
from .kernel import Kernel

_PRELOAD_SECS = 60
Warming = asyncio.Task[Kernel | None]


class KernelPool:
    def __init__(
        self, kernel_factory: KernelFactory, settings: ExecAgentSettings, log: logging.Logger
    ) -> None:
        self.used_at = time.monotonic()
        self._kernel_factory, self._settings, self._log = kernel_factory, settings, log
        self._config: KernelConfig | None = None
        self._warm: deque[Warming] = deque()
        self._leaving: set[asyncio.Task[None]] = set()

    async def take(self, config: KernelConfig) -> Kernel:
        """A warm kernel if they follow this recipe, else a new one. The pool then fills."""
        if config != self._config:
            self.empty()
        self._config, self.used_at = config, time.monotonic()
        kernel = await self._take_warm(config) or await self._kernel_factory.start(config)
        self.used_at = time.monotonic()
        while len(self._warm) < self._settings.warm_kernels and config == self._config:
            self._warm.append(asyncio.create_task(self._warm_up(config)))
        return kernel

    def empty(self) -> None:
        self._config = None
        while self._warm:
            self._discard(self._warm.popleft())

    async def close(self) -> None:
        self.empty()
        await asyncio.gather(*self._leaving)

    async def _take_warm(self, config: KernelConfig) -> Kernel | None:
        while self._warm and config == self._config:
            warming = self._warm.popleft()
            try:
                kernel = await asyncio.shield(warming)
            except asyncio.CancelledError:
                self._discard(warming)
                raise
            if kernel and not (
                kernel.exited.done()
                or kernel.stopping
                or kernel.process_has_exited
                or kernel.has_run_code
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

    async def _warm_up(self, config: KernelConfig) -> Kernel | None:
        await asyncio.sleep(0.05)  # the caller's first run goes first
        try:
            kernel = await self._kernel_factory.start(config)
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
        if self._settings.preload and kernel.capabilities.instrumented:
            async with asyncio.timeout(_PRELOAD_SECS):
                reply = await kernel.run_silently(bootstrap.preload_code(self._settings.preload))
            if reply.content["status"] != "ok":
                self._log.warning("preload failed: %s", reply.content.get("evalue"))
