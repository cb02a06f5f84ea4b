"""What is looked after between runs: unsaved records, idle kernels, and their limits."""

import asyncio
import time
from collections.abc import Mapping

from ..kernels.resources import ResourceMonitor
from ..runs.host import Host
from .session import Session

_POOL_IDLE_SECS = 600


async def make_rounds(host: Host, sessions: Mapping[str, Session]) -> None:
    while True:
        await asyncio.sleep(1)
        try:
            await _round(host, list(sessions.values()))
        except Exception:  # the next round may fare better
            host.log.exception("Could not look after idle sessions")


async def _round(host: Host, sessions: list[Session]) -> None:
    idle_secs = host.settings.session_idle_secs
    host.save_again()
    for session in sessions:
        if session.state != "idle":
            continue
        kernel = session.slot.ready
        if 0 < idle_secs < time.monotonic() - session.used_at:
            session.stop_kernel(f"the session was idle for {idle_secs:g} s")
        elif kernel and session.slot.used and (process := kernel.process):
            # What a run left in the background is held to the limits too.
            over = await asyncio.to_thread(ResourceMonitor(process, host.settings, None).runaway)
            if over and session.state == "idle" and session.slot.ready is kernel:
                session.stop_kernel(f"the last one passed a limit between runs ({over})")
    # Jupyter does not shut down for idleness while it has a kernel.
    pool_secs = min(_POOL_IDLE_SECS, idle_secs or _POOL_IDLE_SECS)
    used_at = max([host.pool.used_at, *(session.used_at for session in sessions)])
    if time.monotonic() - used_at > pool_secs:
        host.pool.empty()
