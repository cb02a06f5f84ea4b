"""A run that has not ended: what was asked, and what the kernel has said of it so far."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..inkernel import KEY
from ..kernels.connection import Message
from ..kernels.kernel import Kernel
from ..models import RunStatus
from ..record.records import RunRecord
from .output.collector import OutputCollector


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
    takes_kernel: bool = False
    """Whether the kernel goes too, once the run has stopped."""


CANCELLED = Stop("cancelled", "Cancelled", "The run was cancelled.")
CLOSED = Stop("cancelled", "Cancelled", "The session was closed.", True)
SHUTDOWN = Stop("cancelled", "ServerShutdown", "The Jupyter server was shut down.", True)

# How long a run that is stopped, or past its timeout, may go on hashing or copying large files.
_COLLECTION_GRACE_SECS = 1


@dataclass(eq=False)
class LiveRun:
    request: Request
    capture: OutputCollector
    timeout_secs: float
    stop: Stop | None = None
    deadline: float = math.inf
    """When it times out, or when it was asked to stop, by `time.monotonic`."""
    kernel: Kernel | None = None
    """The kernel that has the code."""
    begun: bool = False
    """The kernel has announced the code."""
    subshell_request: str | None = None
    """The request's id, if a person's code runs in a subshell, beside the kernel's main thread."""
    abandoned: bool = False
    """Code in a subshell has not stopped, and we no longer wait for it."""
    collection_cut: bool = False
    """Some of its files were given up for lack of time."""
    interrupted: bool = False
    killed: bool = False
    idle: bool = False
    reply: Message | None = None
    shown_error: dict[str, Any] | None = None
    nudges: set[str] = field(default_factory=set)
    overtaken: bool = False
    """A later request has its reply, so this one's will not come."""
    in_doubt: bool = False
    """Its link may have lost every message, and not only the last."""
    never_arrived: bool = False
    progress: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when there is something to act on."""
    done: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def record(self) -> RunRecord:
        return self.capture.record

    @property
    def answered(self) -> bool:
        """The kernel has said all that it will. A person's reply goes to their own client."""
        return self.idle and (bool(self.reply) or self.overtaken or self.record.actor == "human")

    @property
    def skipped(self) -> bool:
        """The kernel drops the requests that wait behind a person's cell if that cell fails."""
        return bool(self.reply and self.reply.content.get("status") == "aborted" and not self.begun)

    @property
    def is_over_limit(self) -> bool:
        return self.stop is not None and self.stop.status == "failed"

    @property
    def report(self) -> dict[str, Any]:
        """What our code in the kernel says of the run."""
        return (self.reply.metadata.get(KEY) if self.reply and not self.skipped else None) or {}

    def ask_to_stop(self, stop: Stop) -> None:
        """The first reason stands."""
        if self.stop is None:
            self.stop = stop
            self.deadline = min(self.deadline, time.monotonic())
            self.progress.set()

    def collection_timer(self) -> Callable[[], bool]:
        """A function that tells whoever collects the run's files when to give up a large one."""
        began = time.monotonic()

        def out_of_time() -> bool:
            limit = max(began, self.deadline) + _COLLECTION_GRACE_SECS
            self.collection_cut |= time.monotonic() > limit
            return self.collection_cut

        return out_of_time

    async def wait(self, secs: float | None) -> bool:
        """Whether the run has ended by then."""
        try:
            async with asyncio.timeout(secs):
                return await self.done.wait()
        except TimeoutError:
            return self.done.is_set()

    def hear(self, message: Message) -> None:
        """Take a message about this run, other than its output."""
        if message.kind == "execute_input":
            self.begun, count = True, message.content.get("execution_count")
            self.record.execution_count = count if isinstance(count, int) else None
        elif message.kind == "execute_reply":
            self.reply = message
            for payload in message.content.get("payload") or []:
                if payload.get("source") == "page":  # what `len?` shows
                    self.capture.write("stdout", str(payload["data"].get("text/plain", "")) + "\n")
        self.idle |= message.says_idle
        if self.stop or self.idle:
            self.progress.set()

    def hear_nudge(self, message: Message) -> None:
        """Each channel keeps its order, so a later request's message stands in for a lost one."""
        self.overtaken |= message.channel == "shell" and (self.idle or self.in_doubt)
        self.idle |= message.says_idle and (self.reply is not None or self.in_doubt)
        self.progress.set()
