"""Mounts the MCP SDK's ASGI application on Jupyter's port, behind Jupyter's authentication."""

import asyncio
import contextlib
import importlib
from collections.abc import MutableMapping
from typing import TYPE_CHECKING, Any

from tornado import iostream, web

from ..operations import OPERATIONS
from ..service import Service
from .base import SCOPE_KEY, Handler
from .tools import Chosen, Toolset

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


class McpEndpoint:
    """One MCP server for each toolset, started when a client first asks for it."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._managers: dict[Toolset, StreamableHTTPSessionManager] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._starting = asyncio.Lock()

    async def manager(self, toolset: Toolset) -> "StreamableHTTPSessionManager":
        async with self._starting:
            if toolset not in self._managers:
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
            await asyncio.Future()


class McpHandler(Handler):
    def initialize(self, service: Service, endpoint: McpEndpoint) -> None:  # type: ignore[override]
        super().initialize(service)
        self._endpoint = endpoint
        self._body_given = False
        self._over = asyncio.Event()
        self._content_type = "application/json"

    async def admit(self) -> None:
        # Connecting takes what listing the tools takes. Each call is then authorized apart.
        await self.authorize(OPERATIONS["list_tools"])

    def on_connection_close(self) -> None:
        super().on_connection_close()
        self._over.set()

    @web.authenticated
    async def post(self) -> None:
        self.check_admitted()
        request = self.request
        toolset = Chosen.parse({"toolset": self.get_query_argument("toolset", None)}).toolset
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
        await (await self._endpoint.manager(toolset)).handle_request(
            scope, self._receive, self._send
        )
        self.finish(set_content_type=self._content_type)

    get = delete = post

    async def _receive(self) -> dict[str, Any]:
        if not self._body_given:
            self._body_given = True
            return {"type": "http.request", "body": bytes(self.body), "more_body": False}
        await self._over.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: MutableMapping[str, Any]) -> None:
        if message["type"] == "http.response.start":
            self.set_status(message["status"])
            for name, value in message.get("headers", []):
                self.set_header(name.decode("latin-1"), value.decode("latin-1"))
                if name.lower() == b"content-type":
                    self._content_type = value.decode("latin-1")
            return
        self.write(message.get("body", b""))
        if message.get("more_body"):
            with contextlib.suppress(iostream.StreamClosedError):
                await self.flush()
