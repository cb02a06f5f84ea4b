"""Detects the messages that a remote kernel sent and we never got, and recovers what it can."""

import contextlib

from ...clock import Clock
from ...errors import KernelUnavailable
from ...kernels.kernel import Kernel
from ..live import LiveRun

# Pings queue behind running code, so their interval doubles up to this maximum.
_FIRST_INTERVAL_SECS = 5
_MAX_INTERVAL_SECS = 600


class LostMessageDetector:
    """Watches one run on a kernel whose connection can break, or can be rate-limited."""

    def __init__(self, run: LiveRun, kernel: Kernel, clock: Clock) -> None:
        self._run = run
        self._kernel = kernel
        self._clock = clock
        self._missed_before = kernel.missed_count
        self._missed_reported = 0
        self._reconnects_seen = kernel.reconnect_count
        self._interval_secs: float = _FIRST_INTERVAL_SECS
        self._pinged_at = clock()

    def check(self) -> None:
        """The run's closing messages may be lost. The answer to a ping would show that."""
        run, kernel, now = self._run, self._kernel, self._clock()
        instrumented = kernel.capabilities.instrumented
        has_reconnected = kernel.reconnect_count > self._reconnects_seen
        self._reconnects_seen = kernel.reconnect_count
        # A tunnel can break and reconnect without our knowledge, so also ping at intervals.
        if has_reconnected or (instrumented and now - self._pinged_at > self._interval_secs):
            run.state.on_loss_suspected()
            run.state.on_ping_sent(kernel.ping())
            self._pinged_at = now
            self._interval_secs = min(2 * self._interval_secs, _MAX_INTERVAL_SECS)
        if has_reconnected and not instrumented:  # its messages have no numbers to count by
            message = "The connection to the kernel broke for a time, so output may be missing."
            run.output.notices.add("output_missed", message)
        self._report_missed_output()

    async def finish(self) -> None:
        """Once the run is over: fetch a reply that was lost, and count the missing output."""
        state, kernel = self._run.state, self._kernel
        lacks_reply = state.expects_reply and state.reply is None
        if lacks_reply and kernel.capabilities.instrumented and not kernel.exited.done():
            with contextlib.suppress(KernelUnavailable):
                await self._recover_report()
        if not kernel.exited.done():
            kernel.count_missed_up_to(state.report.get("sequence", 0))
        self._report_missed_output()

    async def _recover_report(self) -> None:
        last_run = await self._kernel.query("last_run")
        if last_run.get("run_id") == self._run.id:
            self._run.state.on_report_recovered(last_run["report"])
        else:
            self._run.state.on_request_lost()

    def _report_missed_output(self) -> None:
        count = self._kernel.missed_count - self._missed_before
        if count != self._missed_reported:
            self._missed_reported = count
            self._run.output.notices.add(
                "output_missed",
                f"{count:,} output message(s) did not arrive: the connection to the kernel broke, "
                "or a gateway's rate limit dropped them. Write what matters to a file.",
            )
