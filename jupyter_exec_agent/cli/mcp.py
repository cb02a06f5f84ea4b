"""Serve MCP over stdio. It uses the running Jupyter server that holds the project. If there is
none, it starts JupyterLab there, which stops when its last client leaves."""

import argparse
import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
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
from ..client import Client, credentials
from ..errors import ExecAgentError, ServerUnreachable
from . import launch, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--toolset", choices=("execution", "minimal", "all"), default="execution")
    parser.add_argument("--root-dir", type=Path, help="the project's folder (default: here)")
    options.add_url(parser, default="the one that holds the project, or start one")


def run(arguments: argparse.Namespace) -> int:
    if arguments.url:
        with Client(arguments.url) as client:
            client.tools()  # a wrong address or token gets the client's own message
            address = launch.watch_url(client)
            print(f"Watch the agent at {address}", file=sys.stderr, flush=True)
            asyncio.run(_Bridge(lambda: client, arguments.toolset).serve(_watch_note(client)))
        return 0
    # Imported here because it needs POSIX, and `--url` works on Windows too.
    from .project_server import ProjectServer, project_folder

    server = ProjectServer(project_folder(arguments.root_dir))
    # In this order, because the runner waits for its threads, and closing the server wakes them.
    with asyncio.Runner() as runner, contextlib.closing(server):
        note = _watch_note(server.client())
        if server.root != server.project:
            note += f" The user is working in the project's subfolder `{server.project}`."
        runner.run(_Bridge(server.client, arguments.toolset).serve(note))
    return 0


def _watch_note(client: Client) -> str:
    address = launch.watch_url(client)
    return f"The user can watch at {address} (`jupyter server list` shows the token)."


class _Refused(Exception):
    """A call that the bridge answers itself. Its message starts with the refusal's code."""

    def __init__(self, refusal: ExecAgentError | models.Refusal) -> None:
        super().__init__(f"{refusal.code}: {refusal.message}\n{refusal.hint}")


class _Bridge:
    """Passes each call on to the server's MCP route, so both transports answer alike.

    Each call has a connection of its own, in the newest revision. A cancelled call closes its
    connection, which is how that revision tells the server to stop.
    """

    def __init__(self, find_server: Callable[[], Client], toolset: str) -> None:
        self._find_server, self._toolset = find_server, toolset
        self._tools: list[types.Tool] = []

    async def serve(self, note: str) -> None:
        try:
            async with self._upstream() as upstream:
                self._tools, instructions = (
                    (await upstream.list_tools()).tools,
                    upstream.instructions,
                )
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
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    async def _list_tools(self, context: object, params: object) -> types.ListToolsResult:
        """A restarted server may have other settings. While it is away, the last list stands."""
        with contextlib.suppress(_Refused):
            async with self._upstream() as upstream:
                self._tools = (await upstream.list_tools()).tools
        return types.ListToolsResult(tools=self._tools)

    async def _call_tool(
        self, context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            async with self._upstream() as upstream:
                result = await upstream.call_tool(
                    params.name, params.arguments, progress_callback=context.session.report_progress
                )
        except _Refused as refusal:
            text = types.TextContent(type="text", text=str(refusal))
            return types.CallToolResult(content=[text], is_error=True)
        return types.CallToolResult(content=result.content, is_error=result.is_error)

    @contextlib.asynccontextmanager
    async def _upstream(self) -> AsyncIterator[mcp.Client]:
        """It raises the server's own protocol errors as they are, and all else as `_Refused`."""
        try:
            jupyter = await asyncio.to_thread(self._find_server)
        except ExecAgentError as error:
            raise _Refused(error) from None
        refusals: list[models.Refusal] = []

        async def keep_refusal(response: httpx2.Response) -> None:
            """The SDK drops an error's body, such as that of a 403, unless it is JSON-RPC."""
            if response.is_error:
                with contextlib.suppress(ValueError):
                    refusals.append(models.Refusal.model_validate_json(await response.aread()))

        url, connected = f"{jupyter.url}exec-agent/mcp?toolset={self._toolset}", False
        try:
            async with (
                httpx2.AsyncClient(
                    headers=credentials(jupyter.token),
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
    """The SDK also makes up errors for a failed connection, and those carry no data."""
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
