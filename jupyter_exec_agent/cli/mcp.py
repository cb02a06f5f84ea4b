"""Serve MCP over stdio. It uses the running Jupyter server, or starts JupyterLab in this folder
and stops it when the client leaves."""

import argparse
import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from .._version import __version__
from ..client import Client
from ..errors import ExecAgentError, Forbidden, ServerUnreachable
from . import launch, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--toolset", choices=("execution", "minimal", "all"), default="execution")
    parser.add_argument(
        "--root-dir",
        type=Path,
        default=Path(),
        help="the project of a server that it starts (default: here)",
    )
    options.add_url(parser, default="the running one, or start one")


def run(arguments: argparse.Namespace) -> int:
    with contextlib.ExitStack() as stack:
        bridge = _Bridge(arguments, stack)
        bridge.find_server()
        asyncio.run(bridge.serve())
    return 0


class _Bridge:
    """Passes each call on to the server's MCP route, so both transports answer alike."""

    _jupyter: Client

    def __init__(self, arguments: argparse.Namespace, stack: contextlib.ExitStack) -> None:
        self._arguments, self._stack = arguments, stack
        self._finding = asyncio.Lock()

    def find_server(self) -> None:
        try:
            self._jupyter = self._stack.enter_context(Client(self._arguments.url))
            self._jupyter.tools()
            address = launch.watch_url(self._jupyter)
        except ServerUnreachable:
            if self._arguments.url:
                raise
            self._jupyter = self._stack.enter_context(
                launch.own_server(self._arguments.root_dir.resolve())
            )
            address = f"{launch.watch_url(self._jupyter)}&token={self._jupyter.token}"
        print(f"Watch the agent at {address}", file=sys.stderr, flush=True)

    async def serve(self) -> None:
        async with self._upstream() as upstream:
            listing, instructions = await upstream.list_tools(), upstream.instructions

        async def list_tools(context: object, params: object) -> types.ListToolsResult:
            return types.ListToolsResult(tools=listing.tools)

        address = launch.watch_url(self._jupyter)
        watch = f"The user can watch at {address} (`jupyter server list` shows the token)."
        server: Server[Any] = Server(
            "jupyter-exec-agent",
            version=__version__,
            instructions=f"{instructions}\n{watch}",
            on_list_tools=list_tools,
            on_call_tool=self._call_tool,
        )
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    async def _call_tool(
        self, context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            async with self._finding:
                await asyncio.to_thread(self._check_server)
            async with self._upstream() as upstream:
                result = await upstream.call_tool(
                    params.name, params.arguments, progress_callback=context.session.report_progress
                )
            return types.CallToolResult(content=result.content, is_error=result.is_error)
        except ExecAgentError as error:
            text = f"{error.code}: {error.message}\n{error.hint}"
        except Exception:  # the SDK wraps a lost connection in groups of several kinds
            text = (
                "server_unreachable: The connection to Jupyter broke during this call, which may "
                "or may not have been carried out.\nList the sessions before you repeat it."
            )
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)], is_error=True
        )

    def _check_server(self) -> None:
        """A restarted server has another token, and perhaps another port."""
        try:
            self._jupyter.call_tool("execution_job_list", {"limit": 1})
        except (ServerUnreachable, Forbidden):
            self.find_server()

    @contextlib.asynccontextmanager
    async def _upstream(self) -> AsyncIterator[mcp.Client]:
        jupyter = self._jupyter
        url = f"{jupyter.url}exec-agent/mcp?toolset={self._arguments.toolset}"
        headers = {"Authorization": f"token {jupyter.token}"} if jupyter.token else {}
        async with (
            httpx2.AsyncClient(
                headers=headers,
                timeout=httpx2.Timeout(600, connect=10),
                trust_env=jupyter._http.trust_env,
            ) as http,
            mcp.Client(
                streamable_http_client(url, http_client=http, max_sse_event_size=None),
                validate_tool_results=False,
            ) as upstream,
        ):
            yield upstream
