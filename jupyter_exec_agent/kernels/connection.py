"""The seam between a session and a kernel. Above it, nothing assumes ZeroMQ or a local process."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

Channel = Literal["shell", "iopub", "control"]


@dataclass(frozen=True, slots=True)
class Message:
    channel: Channel
    kind: str
    author: str
    """The `session` in its header."""
    parent: dict[str, Any]
    metadata: dict[str, Any]
    content: dict[str, Any]

    @classmethod
    def of(cls, channel: Channel, header: Any, *parts: object) -> Self:
        """From the four parts on the wire. A bad header raises KeyError or TypeError."""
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
    """A connection that hands each message to a callback as it comes, until it is closed."""

    client_id: str
    """The `session` in the header of what this link sends."""

    def send(
        self,
        channel: Channel,
        kind: str,
        message_id: str,
        content: dict[str, Any],
        metadata: dict[str, Any],
    ) -> None: ...

    def poll(self) -> None:
        """Hand over what has arrived already."""

    def close(self) -> None: ...
