"""What an operation is. Routes, tools and the OpenAPI document all derive from this."""

import asyncio
import inspect
import re
import typing
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ..service import Service
from .arguments import Arguments

Action = Literal["read", "write", "execute"]
Reach = Literal["server", "sandbox", "outside"]
Function = Callable[["Call", Any], Awaitable[Any]]


@dataclass(frozen=True)
class Call:
    service: Service
    user: str | None
    api_url: str
    """The path under which the routes are served."""
    on_run: Callable[[str], None] = lambda _: None
    """Told the id of the run that the call is about to wait for."""
    cancellation: asyncio.Future[None] | None = None
    """Done once the caller has cancelled the call. Only MCP has a way to do that."""


@dataclass(frozen=True)
class Document:
    """A reply that is not JSON. Its blocks are read off the event loop."""

    mime: str
    filename: str
    blocks: Iterator[bytes]


@dataclass(frozen=True)
class Operation:
    name: str
    route: str | None
    """Such as `GET /info`. Without one, it is reached as a tool alone."""
    function: Function
    arguments: type[Arguments]
    reply: Any
    description: str
    action: Action = "read"
    touches: Literal["kernels", "contents"] | None = None
    """The resource of Jupyter's own that the authorizer must allow as well."""
    status: int = 200
    tool: bool = True
    destructive: bool = False
    reach: Reach = "server"
    """What it can contact: this server alone, whatever the sandbox allows, or outside services."""
    cancellable: bool = False
    """Whether it stops when its caller cancels or hangs up. Reads of Jupyter's contents all do."""
    _path: re.Pattern[str] = field(init=False)

    def __post_init__(self) -> None:
        pattern = re.sub(
            r"\{(\w+)\}", lambda m: f"(?P<{m[1]}>{'.+' if m[1] == 'path' else '[^/]+'})", self.path
        )
        object.__setattr__(self, "_path", re.compile(pattern))

    @property
    def method(self) -> str:
        return self.route.split()[0] if self.route else "POST"

    @property
    def path(self) -> str:
        return self.route.split()[1] if self.route else f"/tools/{self.name}"

    def match(self, path: str) -> dict[str, str] | None:
        found = self._path.fullmatch(path)
        return found.groupdict() if found else None


OPERATIONS: dict[str, Operation] = {}


def operation(
    route: str | None,
    *,
    action: Action = "read",
    touches: Literal["kernels", "contents"] | None = None,
    status: int = 200,
    tool: bool = True,
    destructive: bool = False,
    reach: Reach = "server",
    cancellable: bool = False,
) -> Callable[[Function], Function]:
    """Enter a function in the table. Its name, docstring and annotations are the operation's."""

    def enter(function: Function) -> Function:
        hints, name = typing.get_type_hints(function), function.__name__
        description = " ".join((inspect.getdoc(function) or "").split())
        OPERATIONS[name] = Operation(
            name,
            route,
            function,
            hints["arguments"],
            hints["return"],
            description,
            action,
            "kernels" if action == "execute" else touches,
            status,
            tool,
            destructive,
            reach,
            cancellable or (action == "read" and touches == "contents"),
        )
        return function

    return enter
