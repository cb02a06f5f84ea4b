"""Notices what a remote kernel said of a run that never arrived, and recovers what it can."""

import contextlib
import time

from ...errors import KernelUnavailable
from ...inkernel import KEY
from ...kernels.connection import Message
from ...kernels.kernel import Kernel
from ..state import LiveRun

# Requests queue behind running code, so they become rarer the longer that it runs.
_FIRST_PAUSE_SECS, _LONGEST_PAUSE_SECS = 5, 600


class LostMessageDetector:
    def __init__(self, run: LiveRun, kernel: Kernel) -> None:
        self._run, self._kernel = run, kernel
        self._missed, self._outages = kernel.missed, kernel.outages
        self._pause: float = _FIRST_PAUSE_SECS
        self._asked_at = time.monotonic()

    def check(self, now: float) -> None:
        """The run's end may have been lost. The answer to a later request would show that."""
        run, kernel = self._run, self._kernel
        is_back, self._outages = kernel.outages > self._outages, kernel.outages
        # A tunnel can break and mend unseen.
        if is_back or (kernel.instrumented and now - self._asked_at > self._pause):
            run.in_doubt = True
            run.nudges.add(kernel.ping())
            self._asked_at, self._pause = now, min(2 * self._pause, _LONGEST_PAUSE_SECS)
        if is_back and not kernel.instrumented:
            message = "The connection to the kernel broke for a time, so output may be missing."
            run.record.notify("output_missed", message)
        self._tell()

    async def close(self) -> None:
        run, kernel = self._run, self._kernel
        is_ours = run.record.actor == "agent"
        if kernel.instrumented and is_ours and run.reply is None and not kernel.exited.done():
            with contextlib.suppress(KernelUnavailable):
                last = await kernel.query("last_run")
                if last.get("run_id") == run.record.run_id:
                    run.reply = Message("shell", "execute_reply", "", {}, {KEY: last["report"]}, {})
                else:
                    run.never_arrived = True
        if not kernel.exited.done():
            kernel.expect(run.report.get("sequence", 0))
        self._tell()

    def _tell(self) -> None:
        if count := self._kernel.missed - self._missed:
            self._run.record.notify(
                "output_missed",
                f"{count:,} output message(s) did not arrive: the connection to the kernel broke, "
                "or a gateway's rate limit dropped them. Write what matters to a file.",
            )
