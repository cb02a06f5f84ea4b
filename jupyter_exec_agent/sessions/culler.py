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
                await self._stop_idle_kernel(session, idle_limit)
            elif not session.checkpointer.is_saving:  # a save bounds its own memory
                await self._enforce_limits(session)
        self._pool.empty_if_idle(session.used_at for session in sessions)

    async def _stop_idle_kernel(self, session: Session, idle_limit: float) -> None:
        used_at = session.used_at
        await session.checkpointer.save_before_stop()
        if session.state == "idle" and session.used_at == used_at:
            session.stop_kernel(f"the session was idle for {idle_limit:g} s")

    async def _enforce_limits(self, session: Session) -> None:
        """The limits also apply to the threads and processes that a run left behind."""
        kernel = session.used_kernel
        if kernel is None or kernel.process is None:
            return
        monitor = ResourceMonitor(kernel.process, self._settings, None)
        reason = await asyncio.to_thread(monitor.reason_to_kill)
        is_at_rest = session.state == "idle" and not session.checkpointer.is_saving
        if reason and is_at_rest and session.slot.ready_kernel is kernel:
            session.stop_kernel(f"the last one passed a limit between runs ({reason})")
