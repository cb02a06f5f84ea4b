"""The state of one run, and every transition between states. There is no I/O here."""

from enum import Enum, auto
from typing import Any, NamedTuple

from ..inkernel.protocol import KEY, RunReport
from ..kernels.connection import Message
from ..models import RunStatus


class Phase(Enum):
    """How far a run's exchange with its kernel has got.

    A kernel ends a request with two messages: a reply on the shell channel, and an idle status on
    the IOPub channel. They can arrive in either order.
    """

    QUEUED = auto()
    SENT = auto()
    EXECUTING = auto()
    AWAITING_IDLE = auto()
    AWAITING_REPLY = auto()
    ANSWERED = auto()


class _Event(Enum):
    SEND = auto()
    START = auto()
    REPLY = auto()
    IDLE = auto()


# Any other pair leaves the phase as it is, because messages can be late or repeated.
_TRANSITIONS = {
    (Phase.QUEUED, _Event.SEND): Phase.SENT,
    (Phase.SENT, _Event.START): Phase.EXECUTING,
    (Phase.SENT, _Event.REPLY): Phase.AWAITING_IDLE,
    (Phase.SENT, _Event.IDLE): Phase.AWAITING_REPLY,
    (Phase.EXECUTING, _Event.REPLY): Phase.AWAITING_IDLE,
    (Phase.EXECUTING, _Event.IDLE): Phase.AWAITING_REPLY,
    (Phase.AWAITING_IDLE, _Event.IDLE): Phase.ANSWERED,
    (Phase.AWAITING_REPLY, _Event.REPLY): Phase.ANSWERED,
    (Phase.ANSWERED, _Event.SEND): Phase.SENT,  # a request that the kernel skipped is sent again
}


class Delivery(Enum):
    """Whether the code is known to have reached the kernel."""

    UNCONFIRMED = auto()
    STARTED = auto()
    """The kernel announced the code."""
    LOST = auto()
    """The kernel says that it never got the request."""


class Intervention(Enum):
    """The most that has been done to stop the code."""

    NONE = auto()
    INTERRUPTED = auto()
    KILLED_AFTER_INTERRUPT = auto()
    KILLED_UNRESPONSIVE = auto()
    """The kernel was not executing this run's code, so there was nothing to interrupt."""
    ABANDONED = auto()
    """Code in a subshell did not stop when interrupted, and is no longer waited for."""


class Stop(NamedTuple):
    """A request to stop a run, with the status and error that the run then gets."""

    status: RunStatus
    error_type: str
    message: str
    stops_kernel: bool = False
    """Whether the kernel is shut down too, once the run has stopped."""


CANCELLED = Stop("cancelled", "Cancelled", "The run was cancelled.")
CLOSED = Stop("cancelled", "Cancelled", "The session was closed.", stops_kernel=True)
SHUTDOWN = Stop(
    "cancelled", "ServerShutdown", "The Jupyter server was shut down.", stops_kernel=True
)


class RunState:
    """What is known about a run that has no final status yet. Only its own methods change it."""

    def __init__(self, *, expects_reply: bool = True) -> None:
        """A person's run expects no reply, because the reply goes to their own client."""
        self.expects_reply = expects_reply
        self.phase = Phase.QUEUED
        self.delivery = Delivery.UNCONFIRMED
        self.intervention = Intervention.NONE
        self.stop: Stop | None = None
        self.reply: Message | None = None
        self.error_output: dict[str, Any] | None = None
        """The content of the last `error` message."""
        self.collection_timed_out = False
        self._ping_ids: set[str] = set()
        self._suspects_loss = False

    @property
    def has_started(self) -> bool:
        return self.delivery is Delivery.STARTED

    @property
    def was_skipped(self) -> bool:
        """When a person's cell fails, the kernel drops the requests that wait behind it."""
        if self.reply is None or self.has_started:
            return False
        return self.reply.content.get("status") == "aborted"

    @property
    def was_interrupted(self) -> bool:
        return self.intervention not in (Intervention.NONE, Intervention.KILLED_UNRESPONSIVE)

    @property
    def is_over_limit(self) -> bool:
        """Only the memory and process limits stop a run as `failed`."""
        return self.stop is not None and self.stop.status == "failed"

    @property
    def report(self) -> RunReport:
        """What `inkernel` said about the run. It is empty for other kernels."""
        if self.reply is None or self.was_skipped:
            return {}
        report: RunReport | None = self.reply.metadata.get(KEY)
        return report or {}

    def on_sent(self) -> None:
        self.reply = None
        self._ping_ids.clear()  # they are ahead of the request, so they prove nothing about it
        self._advance(_Event.SEND)

    def on_message(self, message: Message) -> None:
        """Take a message whose parent is this run's request."""
        if message.kind == "execute_input":
            self.delivery = Delivery.STARTED
            self._advance(_Event.START)
        elif message.kind == "error":
            self.error_output = message.content
        elif message.kind == "execute_reply" and self.expects_reply:
            self.reply = message
            self._advance(_Event.REPLY)
        elif message.says_idle:
            self._on_idle()

    def on_ping_sent(self, ping_id: str) -> None:
        self._ping_ids.add(ping_id)

    def is_ping_answer(self, message: Message) -> bool:
        return message.parent_id in self._ping_ids

    def on_ping_answer(self, message: Message) -> None:
        """Go on without a reply or an idle status that was lost.

        Each channel keeps its order, so the answer to a later ping shows that the missing message
        will never come. Unless a loss is suspected, the other of the two must have arrived.
        """
        if message.channel == "shell":
            if self.phase is Phase.AWAITING_REPLY or self._suspects_loss:
                self._advance(_Event.REPLY)
        elif message.says_idle and (self.phase is Phase.AWAITING_IDLE or self._suspects_loss):
            self._on_idle()

    def on_loss_suspected(self) -> None:
        """The connection may have dropped any of this run's messages, even all of them."""
        self._suspects_loss = True

    def on_report_recovered(self, report: RunReport) -> None:
        """The reply was lost, and the kernel has sent its report again."""
        self.reply = Message("shell", "execute_reply", "", {}, {KEY: report}, {})

    def on_request_lost(self) -> None:
        if not self.has_started:
            self.delivery = Delivery.LOST

    def on_stop_requested(self, stop: Stop) -> None:
        """The first reason stands."""
        self.stop = self.stop or stop

    def on_interrupted(self) -> None:
        if self.intervention is Intervention.NONE:
            self.intervention = Intervention.INTERRUPTED

    def on_killed(self) -> None:
        if self.was_interrupted:
            self.intervention = Intervention.KILLED_AFTER_INTERRUPT
        else:
            self.intervention = Intervention.KILLED_UNRESPONSIVE

    def on_abandoned(self) -> None:
        self.intervention = Intervention.ABANDONED

    def on_collection_timed_out(self) -> None:
        """Some of the run's files were left out, because it was stopped or passed its timeout."""
        self.collection_timed_out = True

    def _on_idle(self) -> None:
        self._advance(_Event.IDLE)
        if not self.expects_reply:
            self._advance(_Event.REPLY)

    def _advance(self, event: _Event) -> None:
        self.phase = _TRANSITIONS.get((self.phase, event), self.phase)
