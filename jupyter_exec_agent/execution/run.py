"""A run that has not ended: what was asked, what the kernel has said, and how that is judged."""

import asyncio
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..inkernel import KEY
from ..kernels.kernel import Ending
from ..kernels.link import Message
from ..models import RunError, RunStatus
from ..outputs.bounds import one_line, shorten
from ..outputs.terminal import fold
from ..record.records import RunRecord
from .capture import Capture


@dataclass(frozen=True)
class Request:
    code: str
    language: str | None = None
    description: str | None = None
    user: str | None = None
    background: bool = False
    timeout_secs: float | None = None
    profile: str | None = None
    cwd: str | None = None
    max_output_bytes: int | None = None
    result_variable: str | None = None
    idempotency_key: str | None = None


class Stop(NamedTuple):
    """Why we stop a run, and so how it ends."""

    status: RunStatus
    error_type: str
    message: str


CANCELLED = Stop("cancelled", "Cancelled", "The run was cancelled.")
CLOSED = Stop("cancelled", "Cancelled", "The session was closed.")
SHUTDOWN = Stop("cancelled", "ServerShutdown", "The Jupyter server was shut down.")


@dataclass(eq=False)
class LiveRun:
    request: Request
    capture: Capture
    timeout_secs: float
    stop: Stop | None = None
    sent: bool = False
    begun: bool = False
    """The kernel has announced the code."""
    interrupted: bool = False
    idle: bool = False
    reply: Message | None = None
    shown_error: dict[str, Any] | None = None
    nudges: set[str] = field(default_factory=set)
    overtaken: bool = False
    """A later request has its reply, so this one's will not come."""
    progress: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when one of the above changes."""
    done: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def record(self) -> RunRecord:
        return self.capture.record

    @property
    def report(self) -> dict[str, Any]:
        """What our code in the kernel says of the run."""
        return (self.reply.metadata.get(KEY) if self.reply else None) or {}

    def ask_to_stop(self, stop: Stop) -> None:
        """The first reason stands."""
        self.stop = self.stop or stop
        self.progress.set()

    async def wait(self, secs: float | None) -> bool:
        """Whether the run has ended by then."""
        try:
            async with asyncio.timeout(secs):
                return await self.done.wait()
        except TimeoutError:
            return self.done.is_set()

    def judge(self, ending: Ending | None) -> tuple[RunStatus, RunError | None, int]:
        """The status, error and exit code. `ending` is the kernel's, if it did not survive."""
        error = self._error()
        if self.stop and (self.interrupted or not self.begun or (ending and not self.reply)):
            if not self.sent:
                outcome = "The code did not run."
            elif ending:
                outcome = (
                    "It did not stop when interrupted, so it was killed. The variables are lost."
                )
            else:
                outcome = "It was interrupted and has stopped. The variables are kept."
            message = f"{self.stop.message} {outcome}"
            where = error.traceback if error else ""
            return (
                self.stop.status,
                RunError(type=self.stop.error_type, message=message, traceback=where),
                1,
            )
        if ending:
            message = f"The kernel {ending.cause}. The variables are lost."
            return "failed", RunError(type="KernelDied", message=message), ending.exit_code or 1
        if error:
            return "failed", error, self.report.get("exit_code", 1)
        return "completed", None, 0

    def _error(self) -> RunError | None:
        if self.report:
            return RunError(**self.report["error"]) if "error" in self.report else None
        if self.reply is None and self.record.actor == "agent":
            return RunError(
                type="NoReply", message="The kernel finished without saying how the code ended."
            )
        if self.reply and self.reply.content.get("status") == "ok":
            return None
        said = {**(self.reply.content if self.reply else {}), **(self.shown_error or {})}
        if not said:
            return None
        return RunError(
            type=one_line(str(said.get("ename", "Aborted")), 100),
            message=shorten(fold(str(said.get("evalue", ""))).strip(), 500),
            traceback=shorten(fold("\n".join(map(str, said.get("traceback") or []))), 1100),
        )
