"""A run that has no final status yet."""

import asyncio
import math

from ..clock import Clock
from ..kernels.kernel import Kernel
from ..models import Change, Stream
from ..record.logs import Transcript
from ..record.records import RunRecord
from .output.collector import OutputCollector
from .repository import copy_output
from .request import RunRequest
from .state import RunState, Stop

_TAIL_BYTES = 4096

ChangeSummary = tuple[list[Change], int]
"""The first few files that a run changed, and the number of all."""


class LiveRun:
    """One unfinished run. Callers wait for it or ask it to stop; `RunExecutor` does the rest."""

    def __init__(
        self,
        request: RunRequest,
        record: RunRecord,
        output: OutputCollector,
        timeout_secs: float,
        clock: Clock,
    ) -> None:
        self.id = record.run_id
        self.request = request
        self.record = record
        self.output = output
        self.state = RunState(expects_reply=record.actor == "agent" or bool(request.restore))
        self.timeout_secs = timeout_secs
        self.deadline = math.inf
        """When it times out, or when it was asked to stop."""
        self.kernel: Kernel | None = None
        """The kernel that the code was sent to."""
        self.request_id = self.id
        """Of its execute request. Only a person's own client chooses another."""
        self.subshell_request_id: str | None = None
        """Set if a person's code runs in a subshell, beside the kernel's main thread."""
        self.changes: ChangeSummary = ([], 0)
        """A hook leaves them here, and the executor records them."""
        self.wakeup = asyncio.Event()
        """Set when the task that drives this run has something to act on."""
        self.done = asyncio.Event()
        self._clock = clock

    def flushed_record(self) -> RunRecord:
        """The record with all the output so far, and with logs on disk that agree with it."""
        self.output.flush_logs()
        return copy_output(self.output, self.record)

    def log_tail(self, stream: Stream) -> str:
        """The last few kilobytes of a stream, as far as it is saved."""
        has_displays = stream == "stdout" and any(output.text for output in self.record.outputs)
        if stream not in self.record.logs and not has_displays:
            return ""
        log = Transcript(self.output.folder, self.record, stream)
        return log.read(max(0, log.size - _TAIL_BYTES), _TAIL_BYTES).decode(errors="ignore")

    def ask_to_stop(self, stop: Stop) -> None:
        self.state.on_stop_requested(stop)
        self.deadline = min(self.deadline, self._clock())
        self.wakeup.set()

    def restart_timeout(self) -> None:
        if self.state.stop is None:
            self.deadline = self._clock() + self.timeout_secs

    async def wait(self, secs: float | None) -> bool:
        """Wait at most this long. Returns whether the run has ended."""
        try:
            async with asyncio.timeout(secs):
                return await self.done.wait()
        except TimeoutError:
            return self.done.is_set()
