"""Stops kernels that have been idle too long, or that pass a limit between runs."""

import asyncio

from ..clock import Clock
from ..kernels.pool import KernelPool
from ..kernels.resources import ResourceMonitor
from ..settings import ExecAgentSettings
from .session import Session


class Culler:
    """Checks the idle sessions and the pool of warm kernels each time that `cull` is called."""

    def __init__(self, settings: ExecAgentSettings, pool: KernelPool, clock: Clock) -> None:
        self._settings = settings
        self._pool = pool
        self._clock = clock

    async def cull(self, sessions: list[Session]) -> None:
        idle_limit = self._settings.session_idle_secs
        for session in sessions:
            if session.state != "idle":
                continue
            if idle_limit > 0 and self._clock() - session.used_at > idle_limit:
                session.stop_kernel(f"the session was idle for {idle_limit:g} s")
            else:
                await self._enforce_limits(session)
        self._pool.empty_if_idle(session.used_at for session in sessions)

    async def _enforce_limits(self, session: Session) -> None:
        """The limits also apply to the threads and processes that a run left behind."""
        kernel = session.used_kernel
        if kernel is None or kernel.process is None:
            return
        monitor = ResourceMonitor(kernel.process, self._settings, None)
        reason = await asyncio.to_thread(monitor.reason_to_kill)
        if reason and session.state == "idle" and session.slot.ready_kernel is kernel:
            session.stop_kernel(f"the last one passed a limit between runs ({reason})")
