"""Tracks pending MCP requests, so that a client can cancel them over HTTP.

From revision 2026-07-28 on, a client cancels by closing the request's connection. In earlier
revisions a lost connection cancels nothing, and the client posts `notifications/cancelled`.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from ..mcp_protocol import Json, RequestId, is_id


class Caller(NamedTuple):
    """Identifies an MCP client. Request ids are unique only within one client."""

    token: str | None
    mcp_session_id: str | None


class PendingRequests:
    """The requests that a `notifications/cancelled` can name."""

    def __init__(self) -> None:
        self._cancellations: dict[tuple[Caller, RequestId], list[asyncio.Future[None]]] = {}

    @contextlib.contextmanager
    def track(
        self, caller: Caller, request_id: RequestId, cancellation: asyncio.Future[None]
    ) -> Iterator[None]:
        """`cancellation` is made done if the client cancels the request during the block."""
        key = (caller, request_id)
        self._cancellations.setdefault(key, []).append(cancellation)
        try:
            yield
        finally:
            self._cancellations[key].remove(cancellation)
            if not self._cancellations[key]:
                del self._cancellations[key]

    def cancel(self, caller: Caller, params: Json) -> None:
        """Act on a notification's `params`. Malformed ones are ignored, as MCP asks."""
        if is_id(params.get("requestId")):
            matches = self._cancellations.get((caller, params["requestId"]), [])
            # Clients without a session id can share a request id. If they do, cancel nothing,
            # because a guess might stop another client's code.
            if len(matches) == 1 and not matches[0].done():
                matches[0].set_result(None)
