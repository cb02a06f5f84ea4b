"""An MCP server as a source of tools. Importing the SDK is slow, so this loads on demand."""

import asyncio
import contextlib
import functools
import logging
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from .config import ServerConfig
from .tool import Tool, ToolFailure, data_or_text

_MAX_PAGES = 1000
_UNKNOWN_SESSION = re.compile(
    r"(no valid|invalid|unknown|expired|missing) session|session (id )?(not found|expired)",
    re.IGNORECASE,
)


class McpServer:
    """It is started on first use, and again on the first use after it was lost."""

    def __init__(self, name: str, config: ServerConfig, root: Path, log: logging.Logger) -> None:
        self._name, self._config, self._root, self._log = name, config, root, log
        self._connection: _Connection | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def tools(self) -> list[Tool]:
        return (await self._connected()).tools

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _connected(self) -> "_Connection":
        if self._connection is None or not self._connection.usable:
            self._connection = _Connection()
            task = asyncio.create_task(self._hold(self._connection))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        connection = self._connection
        try:
            await connection.settled.wait()
        except asyncio.CancelledError:  # it hangs at its start, so the next call tries anew
            connection.abandon()
            raise
        if connection.client is None:
            raise ToolFailure(
                f"The MCP server {self._name!r} did not start ({connection.failure}). "
                "Jupyter's log has more."
            )
        return connection

    async def _hold(self, connection: "_Connection") -> None:
        """The SDK's connection must be entered and left by one task."""
        connection.task = asyncio.current_task()
        with tempfile.TemporaryFile("a+", errors="replace") as stderr:
            try:
                async with contextlib.AsyncExitStack() as stack:
                    transport = await self._transport(connection, stack, stderr)
                    client = await stack.enter_async_context(
                        mcp.Client(transport, validate_tool_results=False)
                    )
                    connection.tools, connection.client = await self._list(client), client
                    connection.settled.set()
                    await connection.over.wait()
            except Exception as error:
                cause: BaseException = error
                while isinstance(cause, BaseExceptionGroup):
                    cause = cause.exceptions[0]
                # Only its kind goes to the code: its text can hold an address with a key in it.
                connection.failure = type(cause).__name__
                if connection.client is None:  # later, its stderr may hold the data of calls
                    stderr.seek(0)
                    self._log.warning(
                        "MCP server %s did not start: %r\n%s",
                        self._name,
                        cause,
                        stderr.read()[-2000:],
                    )
            finally:
                connection.over.set()
                connection.settled.set()

    async def _transport(
        self, connection: "_Connection", stack: contextlib.AsyncExitStack, stderr: Any
    ) -> Any:
        config = self._config
        if config.url:
            http = httpx2.AsyncClient(
                headers=httpx2.Headers(config.headers, encoding="utf-8"),
                timeout=httpx2.Timeout(None, connect=10),
                event_hooks={"response": [connection.check_response]},
            )
            await stack.enter_async_context(http)
            return streamable_http_client(
                config.url,
                http_client=http,
                max_sse_event_size=None,
                keep_open_on_network_error=True,  # one broken request must not end the others
            )
        parameters = mcp.StdioServerParameters(
            command=config.command or "",
            args=config.args,
            env=config.env,
            cwd=self._root / (config.cwd or ""),
        )
        return stdio_client(parameters, stderr)

    async def _list(self, client: mcp.Client) -> list[Tool]:
        tools, cursor = [], None
        for _ in range(_MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                if not self._config.offers(tool.name):
                    continue
                call = functools.partial(self._call, tool.name)
                tools.append(
                    Tool(
                        f"{self._name}/{tool.name}", tool.description or "", tool.input_schema, call
                    )
                )
            if not (cursor := page.next_cursor):
                return tools
        raise ToolFailure("Its list of tools has no end.")

    async def _call(self, name: str, session_id: str, arguments: dict[str, Any]) -> Any:
        # A server refuses a request for an expired session before it runs anything. That is the
        # only failure after which a call is sent again.
        for _ in range(2):
            with contextlib.suppress(SessionNotFoundError):
                return _answer(await self._send(name, arguments))
        raise ToolFailure(
            f"The MCP server {self._name!r} does not know the session that it has just opened. "
            "The tool did not run."
        )

    async def _send(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        connection = await self._connected()
        assert connection.client
        with connection.in_use():
            try:
                return await connection.client.call_tool(name, arguments)
            except SessionNotFoundError:
                raise
            except Exception as error:
                if isinstance(error, mcp.MCPError) and not isinstance(error, ConnectionClosedError):
                    if self._config.url and _UNKNOWN_SESSION.search(error.message):
                        connection.retire()  # but not sent again: the tool may have said this
                    raise ToolFailure(error.message) from None
                connection.retire()
                if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                    raise ToolFailure(
                        f"The MCP server {self._name!r} cannot be reached. The tool did not run."
                    ) from None
                raise ToolFailure(
                    f"The connection to {self._name!r} was lost, so the tool may or may not have "
                    "run. The next call starts it again."
                ) from None


class _Connection:
    """One process of a stdio server, or one session of an HTTP server."""

    def __init__(self) -> None:
        self.client: mcp.Client | None = None
        self.tools: list[Tool] = []
        self.failure = "it was stopped"
        self.task: asyncio.Task[Any] | None = None
        self.settled, self.over = asyncio.Event(), asyncio.Event()
        self._calls = 0
        self._retired = False

    @property
    def usable(self) -> bool:
        return not self._retired and not self.over.is_set()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            self._close_if_unused()

    def retire(self) -> None:
        """New calls get a new connection. Those under way on this one still get their answers."""
        self._retired = True
        self._close_if_unused()

    def _close_if_unused(self) -> None:
        if self._retired and not self._calls:
            self.over.set()

    async def check_response(self, response: httpx2.Response) -> None:
        """After an HTTP error the session cannot be trusted, whatever the server calls it."""
        request = response.request
        if response.is_error and request.method == "POST" and "mcp-session-id" in request.headers:
            # MCP prescribes 404 for an unknown session, but many servers answer 400.
            if response.status_code == 400 and await _is_about_session(response):
                response.status_code = 404
            if self.client and response.status_code not in (413, 429):  # too large, too many
                self.retire()

    def abandon(self) -> None:
        if self.task and not self.settled.is_set():
            self.over.set()
            self.task.cancel()


async def _is_about_session(response: httpx2.Response) -> bool:
    await response.aread()
    return bool(_UNKNOWN_SESSION.search(response.text))


def _answer(result: types.CallToolResult) -> Any:
    """The answer once, without MCP's envelope."""
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    if result.is_error:
        raise ToolFailure("\n".join(texts) or "The tool failed, and gave no reason.")
    data = result.structured_content
    if isinstance(data, dict) and list(data) == ["result"]:  # how SDKs wrap what is not an object
        return data_or_text(data["result"]) if isinstance(data["result"], str) else data["result"]
    if data is not None:
        return data
    parts = [
        data_or_text(block.text)
        if isinstance(block, types.TextContent)
        else block.model_dump(mode="json", by_alias=True, exclude_none=True)
        for block in result.content
    ]
    if all(isinstance(part, str) for part in parts):
        return "\n".join(texts)
    return parts[0] if len(parts) == 1 else parts
