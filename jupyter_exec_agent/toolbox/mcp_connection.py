"""One connection to an MCP server, from its start until it is closed."""

import asyncio
import contextlib
import functools
import logging
import re
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from .config import ServerConfig
from .tool import Tool, ToolFailure

UNKNOWN_SESSION = re.compile(
    r"(no valid|invalid|unknown|expired|missing) session|session (id )?(not found|expired)",
    re.IGNORECASE,
)
_MAX_PAGES = 1000
_CONNECT_TIMEOUT_SECS = 10
_MAX_LOGGED_STDERR_LENGTH = 2000
# These errors are about one request, and leave the session as it was.
_REQUEST_ERRORS = (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.TOO_MANY_REQUESTS)


class McpConnection:
    """One process of a stdio server, or one session of an HTTP server. It connects at once."""

    def __init__(
        self,
        name: str,
        config: ServerConfig,
        root: Path,
        log: logging.Logger,
        call_tool: Callable[[str, str, dict[str, Any]], Awaitable[Any]],
    ) -> None:
        """Its tools run through `call_tool`, which can reconnect if this connection is lost."""
        self._name = name
        self._config = config
        self._root = root
        self._log = log
        self._call_tool = call_tool
        self._client: mcp.Client | None = None
        self._failure = "it was stopped"
        self._startup_finished = asyncio.Event()  # whether it succeeded or not
        self._closing = asyncio.Event()
        self._active_calls = 0
        self._draining = False
        self.tools: list[Tool] = []
        # The SDK's client must be entered and left by one and the same task.
        self.task = asyncio.create_task(self._run())

    @property
    def accepts_calls(self) -> bool:
        return not self._draining and not self._closing.is_set()

    async def wait_until_ready(self) -> None:
        """Raises ToolFailure if the server did not start."""
        try:
            await self._startup_finished.wait()
        except asyncio.CancelledError:
            # The server may hang at its start, so the next call gets a new connection.
            if not self._startup_finished.is_set():
                self._closing.set()
                self.task.cancel()
            raise
        if self._client is None:
            raise ToolFailure(
                f"The MCP server {self._name!r} did not start ({self._failure}). "
                "Jupyter's log has more."
            )

    @contextlib.contextmanager
    def borrow_client(self) -> Iterator[mcp.Client]:
        """The client, for one call. `drain` does not close the connection meanwhile."""
        assert self._client
        self._active_calls += 1
        try:
            yield self._client
        finally:
            self._active_calls -= 1
            self._close_if_drained()

    def drain(self) -> None:
        """Accept no new calls, and close once those under way have their answers."""
        self._draining = True
        self._close_if_drained()

    def _close_if_drained(self) -> None:
        if self._draining and not self._active_calls:
            self._closing.set()

    async def _run(self) -> None:
        with tempfile.TemporaryFile("a+", errors="replace") as stderr:
            try:
                async with contextlib.AsyncExitStack() as stack:
                    transport = await self._transport(stack, stderr)
                    client = await stack.enter_async_context(
                        mcp.Client(transport, validate_tool_results=False)
                    )
                    self.tools = self._offered(await _list_tools(client))
                    self._client = client
                    self._startup_finished.set()
                    await self._closing.wait()
            except Exception as error:
                cause = _first_leaf(error)
                # Code is told only the type, as the message can hold a URL with a key in it.
                self._failure = type(cause).__name__
                if self._client is None:  # after the start, stderr may hold the data of calls
                    stderr.seek(0)
                    tail = stderr.read()[-_MAX_LOGGED_STDERR_LENGTH:]
                    self._log.warning(
                        "MCP server %s did not start: %r\n%s", self._name, cause, tail
                    )
            finally:
                self._closing.set()
                self._startup_finished.set()

    def _offered(self, listed: list[types.Tool]) -> list[Tool]:
        return [
            Tool(
                name=f"{self._name}/{tool.name}",
                description=tool.description or "",
                input_schema=tool.input_schema,
                call=functools.partial(self._call_tool, tool.name),
            )
            for tool in listed
            if self._config.offers(tool.name)
        ]

    async def _transport(self, stack: contextlib.AsyncExitStack, stderr: Any) -> Any:
        config = self._config
        if config.url:
            http = httpx2.AsyncClient(
                headers=httpx2.Headers(config.headers, encoding="utf-8"),
                timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT_SECS),
                event_hooks={"response": [self._on_http_response]},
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

    async def _on_http_response(self, response: httpx2.Response) -> None:
        """Drain after an HTTP error: the session may be gone, whatever status the server gives."""
        request = response.request
        is_in_session = request.method == "POST" and "mcp-session-id" in request.headers
        if not (response.is_error and is_in_session):
            return
        # MCP prescribes 404 for an unknown session, but many servers answer 400.
        if response.status_code == HTTPStatus.BAD_REQUEST:
            await response.aread()
            if UNKNOWN_SESSION.search(response.text):
                response.status_code = HTTPStatus.NOT_FOUND
        if self._client and response.status_code not in _REQUEST_ERRORS:
            self.drain()


async def _list_tools(client: mcp.Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        cursor = page.next_cursor
        if not cursor:
            return tools
    raise ToolFailure("Its list of tools has no end.")


def _first_leaf(error: BaseException) -> BaseException:
    """The first exception within nested exception groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
