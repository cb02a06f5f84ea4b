"""An MCP server as a source of tools. The SDK is slow to import, so this loads on demand."""

import asyncio
import contextlib
import logging
from pathlib import Path
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from .config import ServerConfig
from .mcp_connection import UNKNOWN_SESSION, McpConnection
from .tool import Tool, ToolFailure, json_or_text

_MAX_SENDS = 2


class McpServer:
    """A configured MCP server. It connects on first use, and again after a lost connection."""

    def __init__(self, name: str, config: ServerConfig, root: Path, log: logging.Logger) -> None:
        self._name = name
        self._config = config
        self._root = root
        self._log = log
        self._connection: McpConnection | None = None
        self._connection_tasks: set[asyncio.Task[None]] = set()  # also of draining connections

    async def tools(self) -> list[Tool]:
        return (await self._connect()).tools

    async def stop(self) -> None:
        for task in self._connection_tasks:
            task.cancel()
        await asyncio.gather(*self._connection_tasks, return_exceptions=True)

    async def _connect(self) -> McpConnection:
        connection = self._connection
        if connection is None or not connection.accepts_calls:
            connection = McpConnection(self._name, self._config, self._root, self._log, self._call)
            self._connection = connection
            self._connection_tasks.add(connection.task)
            connection.task.add_done_callback(self._connection_tasks.discard)
        await connection.wait_until_ready()
        return connection

    async def _call(self, name: str, session_id: str, arguments: dict[str, Any]) -> Any:
        # A server refuses a request for an expired session before it runs anything. That is the
        # only failure after which a call is sent again.
        for _ in range(_MAX_SENDS):
            with contextlib.suppress(SessionNotFoundError):
                return _unwrap(await self._send(name, arguments))
        raise ToolFailure(
            f"The MCP server {self._name!r} does not know the session that it has just opened. "
            "The tool did not run."
        )

    async def _send(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        connection = await self._connect()
        with connection.borrow_client() as client:
            try:
                return await client.call_tool(name, arguments)
            except SessionNotFoundError:
                raise
            except Exception as error:
                if isinstance(error, mcp.MCPError) and not isinstance(error, ConnectionClosedError):
                    if self._config.url and UNKNOWN_SESSION.search(error.message):
                        # The call is not sent again: the message may come from the tool itself.
                        connection.drain()
                    raise ToolFailure(error.message) from None
                connection.drain()
                raise ToolFailure(self._describe_connection_error(error)) from None

    def _describe_connection_error(self, error: Exception) -> str:
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return f"The MCP server {self._name!r} cannot be reached. The tool did not run."
        return (
            f"The connection to {self._name!r} was lost, so the tool may or may not have run. "
            "The next call starts it again."
        )


def _unwrap(result: types.CallToolResult) -> Any:
    """The tool's value without MCP's envelope, which can hold it both as data and as text."""
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    if result.is_error:
        raise ToolFailure("\n".join(texts) or "The tool failed, and gave no reason.")
    data = result.structured_content
    if isinstance(data, dict) and list(data) == ["result"]:  # how SDKs wrap what is not an object
        value = data["result"]
        return json_or_text(value) if isinstance(value, str) else value
    if data is not None:
        return data
    values = [_block_value(block) for block in result.content]
    if all(isinstance(value, str) for value in values):
        return "\n".join(texts)
    return values[0] if len(values) == 1 else values


def _block_value(block: types.ContentBlock) -> Any:
    if isinstance(block, types.TextContent):
        return json_or_text(block.text)
    return block.model_dump(mode="json", by_alias=True, exclude_none=True)
