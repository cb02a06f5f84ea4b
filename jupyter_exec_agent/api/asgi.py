"""Mounts the MCP SDK's ASGI application on Jupyter's port, behind Jupyter's authentication."""

import asyncio
import contextlib
import importlib
import secrets
from collections.abc import MutableMapping
from typing import TYPE_CHECKING, Any

from jupyter_server.auth.decorator import allow_unauthenticated
from tornado import iostream, web

from ..errors import Forbidden
from ..operations import OPERATIONS
from ..service import Service
from .base import SCOPE_KEY, BaseHandler
from .cancellation import Caller, PendingRequest, PendingRequests, cancels_by_closing, parse_message
from .tools import Toolset, ToolsetArguments

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

_SESSION_HEADER = "Mcp-Session-Id"
_REVISION_HEADER = "MCP-Protocol-Version"


class McpEndpoint:
    """One MCP server for each toolset, started when a client first asks for it."""

    def __init__(self, service: Service) -> None:
        self.requests = PendingRequests()
        self._service = service
        self._managers: dict[Toolset, StreamableHTTPSessionManager] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._start_lock = asyncio.Lock()

    async def manager(self, toolset: Toolset) -> "StreamableHTTPSessionManager":
        async with self._start_lock:
            if toolset not in self._managers:
                # Importing the SDK is slow, so it happens on first use and off the event loop.
                module = await asyncio.to_thread(importlib.import_module, ".mcp", __package__)
                manager = await asyncio.to_thread(module.session_manager, self._service, toolset)
                running = asyncio.Event()
                self._tasks.append(asyncio.create_task(self._run(manager, running)))
                await running.wait()
                self._managers[toolset] = manager
        return self._managers[toolset]

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @staticmethod
    async def _run(manager: "StreamableHTTPSessionManager", running: asyncio.Event) -> None:
        async with manager.run():
            running.set()
            await asyncio.Future()  # until `stop` cancels this task


class McpHandler(BaseHandler):
    """Passes one HTTP request to the SDK. It checks the origin and handles cancellation itself."""

    def initialize(self, service: Service, endpoint: McpEndpoint) -> None:  # type: ignore[override]
        super().initialize(service)
        self._endpoint = endpoint
        self._body_sent = False
        self._disconnected = asyncio.Event()
        self._content_type = "application/json"
        self._cancels_by_closing = cancels_by_closing(self.request.headers.get(_REVISION_HEADER))
        self.pending = PendingRequest()
        self.pending.cancellation.add_done_callback(lambda _: self._disconnected.set())

    def skip_check_origin(self) -> bool:
        """Jupyter skips the check for a request with a token. MCP requires it for every one."""
        return False

    def check_origin(self, origin_to_satisfy_tornado: str = "") -> bool:
        """Jupyter's rule, with the 403 that MCP requires in place of Jupyter's 404."""
        with contextlib.suppress(ValueError):  # an Origin that is not a URL
            if super().check_origin(origin_to_satisfy_tornado):
                return True
        raise Forbidden(
            f"Requests from the origin {self.request.headers.get('Origin')!r} are not allowed.",
            "The server's owner can allow it with ServerApp.allow_origin or allow_origin_pat.",
        )

    @allow_unauthenticated
    def options(self, *args: Any, **kwargs: Any) -> None:
        """A browser's preflight request. Pages of an allowed origin may send MCP's headers."""
        super().options(*args, **kwargs)
        allowed = f"{_SESSION_HEADER}, {_REVISION_HEADER}, Mcp-Method, Mcp-Name"
        self.add_header("Access-Control-Allow-Headers", allowed)

    async def check_request(self) -> None:
        # Connecting needs the same permission as listing tools. Each call is authorized separately.
        await self.authorize(OPERATIONS["list_tools"])

    def on_connection_close(self) -> None:
        super().on_connection_close()
        if self._cancels_by_closing:
            self.pending.cancel()
        self._disconnected.set()

    @web.authenticated
    async def post(self) -> None:
        self.raise_if_refused()
        message = {} if self._cancels_by_closing else parse_message(self.body)
        caller = Caller(
            self.identity_provider.get_token(self), self.request.headers.get(_SESSION_HEADER)
        )
        if message.get("method") == "initialize":
            # The id only tells clients apart. It is not stored, so it stays valid after a restart.
            self.set_header(_SESSION_HEADER, secrets.token_hex(16))
            self.add_header("Access-Control-Expose-Headers", _SESSION_HEADER)
        elif message.get("method") == "notifications/cancelled":
            self._endpoint.requests.cancel(caller, message.get("params"))
        with self._endpoint.requests.track(caller, message.get("id"), self.pending):
            try:
                await self._pass_to_sdk()
            finally:
                # The operation can outlast the connection. Keep tracking it until it ends, so that
                # a notification can still cancel it.
                if self.pending.task:
                    await asyncio.gather(self.pending.task, return_exceptions=True)

    get = delete = post

    async def _pass_to_sdk(self) -> None:
        request = self.request
        toolset = ToolsetArguments.parse(
            {"toolset": self.get_query_argument("toolset", None)}
        ).toolset
        scope = {
            "type": "http",
            "asgi": {"version": "3.0"},
            "http_version": "1.1",
            "method": request.method,
            "scheme": request.protocol,
            "path": request.path,
            "query_string": b"",
            "headers": [
                (name.lower().encode("latin-1"), value.encode("latin-1"))
                for name, value in request.headers.get_all()
            ],
            SCOPE_KEY: self,
        }
        manager = await self._endpoint.manager(toolset)
        await manager.handle_request(scope, self._receive, self._send)
        self.finish(set_content_type=self._content_type)

    async def _receive(self) -> dict[str, Any]:
        """ASGI's `receive`: the whole body at once, and then the disconnect."""
        if not self._body_sent:
            self._body_sent = True
            return {"type": "http.request", "body": bytes(self.body), "more_body": False}
        await self._disconnected.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: MutableMapping[str, Any]) -> None:
        """ASGI's `send`."""
        if message["type"] == "http.response.start":
            self.set_status(message["status"])
            for name, value in message.get("headers", []):
                self.set_header(name.decode("latin-1"), value.decode("latin-1"))
                if name.lower() == b"content-type":
                    self._content_type = value.decode("latin-1")
            return
        if self.pending.cancellation.done():  # a cancelled request gets no response
            return
        self.write(message.get("body", b""))
        if message.get("more_body"):
            with contextlib.suppress(iostream.StreamClosedError):
                await self.flush()
