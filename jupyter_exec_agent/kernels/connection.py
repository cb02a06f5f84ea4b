"""Kernel messages, and the interface of a connection. It hides ZeroMQ and WebSockets."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

Channel = Literal["shell", "iopub", "control"]


@dataclass(frozen=True, slots=True)
class Message:
    """A Jupyter message from a kernel."""

    channel: Channel
    kind: str
    """The `msg_type` in its header."""
    author: str
    """The `session` in its header, which identifies the sender."""
    parent: dict[str, Any]
    """Its parent header: the header of the request that caused it."""
    metadata: dict[str, Any]
    content: dict[str, Any]

    @classmethod
    def of(cls, channel: Channel, header: Any, *parts: object) -> Self:
        """From the header, parent header, metadata and content, as they came over the wire.

        A bad header raises KeyError or TypeError. Any other bad part is taken as empty.
        """
        parent, metadata, content = (part if isinstance(part, dict) else {} for part in parts)
        kind = header["msg_type"]
        return cls(channel, kind, header.get("session", ""), parent, metadata, content)

    @property
    def parent_id(self) -> str:
        return str(self.parent.get("msg_id", ""))

    @property
    def says_idle(self) -> bool:
        return self.kind == "status" and self.content.get("execution_state") == "idle"


class KernelConnection(Protocol):
    """A connection to a kernel. It passes each incoming message to a callback until closed."""

    client_id: str
    """The `session` in the header of each message that it sends."""

    def send(
        self,
        channel: Channel,
        kind: str,
        message_id: str,
        content: dict[str, Any],
        metadata: dict[str, Any],
    ) -> None:
        """Send a message without blocking."""

    def poll(self) -> None:
        """Deliver, right now, the messages that have already arrived."""

    def close(self) -> None: ...
