"""Tracks pending MCP requests, so that a client can cancel them over HTTP.

From revision 2026-07-28 on, a client cancels by closing the request's connection. In earlier
revisions a lost connection cancels nothing, and the client posts `notifications/cancelled`.
"""

import asyncio
import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_FIRST_REVISION_TO_CANCEL_BY_CLOSING = "2026-07-28"


class Caller(NamedTuple):
    """Identifies an MCP client. Request ids are unique only within one client."""

    token: str | None
    mcp_session_id: str | None


@dataclass(eq=False)
class PendingRequest:
    """One HTTP request to the MCP route, and the operation that it started."""

    cancellation: asyncio.Future[None] = field(default_factory=asyncio.Future)
    """Done once the client has cancelled the request."""
    task: asyncio.Future[Any] | None = None
    """The operation, once it has started."""

    def cancel(self) -> None:
        if not self.cancellation.done():
            self.cancellation.set_result(None)


class PendingRequests:
    """The requests that a `notifications/cancelled` can name."""

    def __init__(self) -> None:
        self._requests: dict[tuple[Caller, str | int], list[PendingRequest]] = {}

    @contextlib.contextmanager
    def track(self, caller: Caller, request_id: object, request: PendingRequest) -> Iterator[None]:
        if not isinstance(request_id, str | int):
            yield
            return
        key = (caller, request_id)
        self._requests.setdefault(key, []).append(request)
        try:
            yield
        finally:
            self._requests[key].remove(request)
            if not self._requests[key]:
                del self._requests[key]

    def cancel(self, caller: Caller, params: object) -> None:
        """Act on a notification's `params`. Malformed ones are ignored, as MCP asks."""
        request_id = params.get("requestId") if isinstance(params, dict) else None
        if isinstance(request_id, str | int) and not isinstance(request_id, bool):
            matches = self._requests.get((caller, request_id), [])
            # Clients without a session id can share a request id. If they do, cancel nothing,
            # because a guess might stop another client's code.
            if len(matches) == 1:
                matches[0].cancel()


def cancels_by_closing(revision: str | None) -> bool:
    """`revision` is the MCP-Protocol-Version header, which the oldest clients do not send."""
    return revision is not None and revision >= _FIRST_REVISION_TO_CANCEL_BY_CLOSING


def parse_message(body: bytes | bytearray) -> dict[str, Any]:
    """Empty if the body is not a JSON object, which the SDK then reports."""
    try:
        message = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}
