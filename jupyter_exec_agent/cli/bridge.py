"""The stdio bridge: an MCP server on stdio that forwards every call to Jupyter's MCP route."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from .. import models
from .._version import __version__
from ..client import Client, auth_headers
from ..errors import ExecAgentError, ServerUnreachable
from .bridge_token import BridgeToken

_REVOKED_HINT = "Stop here. If the person wants you back, they reconnect this MCP server."


class _Refused(Exception):
    """A failure that the bridge reports as a tool error. Its message starts with the error code."""

    def __init__(self, refusal: ExecAgentError | models.Refusal) -> None:
        details = refusal.details if isinstance(refusal, models.Refusal) else None
        self.has_stale_token = details is not None and details.token in ("expired", "unknown")
        """Whether a new token would help. One that the person has revoked is not replaced."""
        hint = _REVOKED_HINT if details and details.token == "revoked" else refusal.hint
        super().__init__(f"{refusal.code}: {refusal.message}\n{hint}")


class Bridge:
    """Forwards each call to the server's MCP route, so stdio and HTTP give the same answers.

    Each call has a connection of its own, in the newest revision. A cancelled call closes its
    connection, which is how that revision tells the server to stop.
    """

    def __init__(self, find_server: Callable[[], Client], toolset: str) -> None:
        self._find_server = find_server
        self._toolset = toolset
        self._token = BridgeToken()
        self._tools: list[types.Tool] = []

    async def serve(self, note: str) -> None:
        """Serve until stdin closes. `note` is appended to the server's instructions."""
        try:
            async with self._connect() as upstream:
                self._tools = (await upstream.list_tools()).tools
                instructions = upstream.instructions
        except (_Refused, mcp.MCPError) as error:
            raise ServerUnreachable(
                f"Jupyter's MCP route cannot be used: {error}", "Run `jupyter exec-agent doctor`."
            ) from None
        server: Server[Any] = Server(
            "jupyter-exec-agent",
            version=__version__,
            instructions=f"{instructions}\n{note}",
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        with contextlib.closing(self._token):
            async with stdio_server() as (reading, writing):
                await server.run(reading, writing, server.create_initialization_options())

    async def _list_tools(self, context: object, params: object) -> types.ListToolsResult:
        """Ask each time, as a restart can change the tools. If it is down, use the last list."""
        with contextlib.suppress(_Refused):
            async with self._connect() as upstream:
                self._tools = (await upstream.list_tools()).tools
        return types.ListToolsResult(tools=self._tools)

    async def _call_tool(
        self, context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        async def forward() -> types.CallToolResult:
            async with self._connect(as_agent=True) as upstream:
                return await upstream.call_tool(
                    params.name, params.arguments, progress_callback=context.session.report_progress
                )

        try:
            try:
                result = await forward()
            except _Refused as refusal:
                if not refusal.has_stale_token:
                    raise
                self._token.forget()
                result = await forward()
        except _Refused as refusal:
            text = types.TextContent(type="text", text=str(refusal))
            return types.CallToolResult(content=[text], is_error=True)
        return types.CallToolResult(content=result.content, is_error=result.is_error)

    @contextlib.asynccontextmanager
    async def _connect(self, *, as_agent: bool = False) -> AsyncIterator[mcp.Client]:
        """Connect. The server's protocol errors pass through; others are `_Refused`."""
        try:
            jupyter = await asyncio.to_thread(self._find_server)
        except ExecAgentError as error:
            raise _Refused(error) from None
        token = await asyncio.to_thread(self._token.get, jupyter) if as_agent else jupyter.token
        refusals: list[models.Refusal] = []

        async def keep_refusal(response: httpx2.Response) -> None:
            """The SDK drops an error's body, such as that of a 403, unless it is JSON-RPC."""
            if response.is_error:
                with contextlib.suppress(ValueError):
                    refusals.append(models.Refusal.model_validate_json(await response.aread()))

        url = f"{jupyter.url}exec-agent/mcp?toolset={self._toolset}"
        connected = False
        try:
            async with (
                httpx2.AsyncClient(
                    headers=auth_headers(token),
                    timeout=httpx2.Timeout(600, connect=10),
                    trust_env=jupyter._http.trust_env,
                    event_hooks={"response": [keep_refusal]},
                ) as http,
                mcp.Client(
                    streamable_http_client(url, http_client=http, max_sse_event_size=None),
                    validate_tool_results=False,
                ) as upstream,
            ):
                connected = True
                yield upstream
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            if connected and _is_from_server(cause):
                raise cause from None
            raise _Refused(refusals[-1] if refusals else _unreachable(jupyter, connected)) from None


def _is_from_server(error: BaseException) -> bool:
    """The SDK also raises `MCPError` for a failed connection, but only the server's have data."""
    return isinstance(error, mcp.MCPError) and error.data is not None


def _unreachable(jupyter: Client, connected: bool) -> ServerUnreachable:
    if connected:
        return ServerUnreachable(
            "The connection to Jupyter broke during this call, which may or may not have been "
            "carried out.",
            "List the sessions before you repeat it.",
        )
    return ServerUnreachable(
        f"The Jupyter at {jupyter.url} did not answer, so nothing was done.",
        "Ask the user to check that it is running, and call again.",
    )
