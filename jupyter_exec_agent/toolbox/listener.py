"""The Unix socket on which one kernel's code sends requests: one line each, and one reply."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from .tool import MAX_MESSAGE_BYTES

_MAX_CONCURRENT_REQUESTS = 16
_BACKLOG = 1024
_BLOCK_BYTES = 2**20

RequestHandler = Callable[[bytearray], Coroutine[Any, Any, bytes]]


async def listen(path: Path, handle: RequestHandler, log: logging.Logger) -> asyncio.Server:
    """Answer each connection's request with `handle`, until the returned server is closed."""
    limit = asyncio.Semaphore(_MAX_CONCURRENT_REQUESTS)

    async def on_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            async with limit:
                request = await _read_request(reader)
                reply = await _run_until_disconnect(handle(request), reader)
                if isinstance(reply, bytes):
                    writer.write(reply)
                    await writer.drain()
                elif isinstance(reply, Exception):
                    log.error("A tool's call failed", exc_info=reply)

    return await asyncio.start_unix_server(on_connection, path, backlog=_BACKLOG)


async def _read_request(reader: asyncio.StreamReader) -> bytearray:
    """One line. It is incomplete, and so invalid, if it is too long or the client disconnects."""
    line = bytearray()
    while not line.endswith(b"\n") and len(line) <= MAX_MESSAGE_BYTES:
        block = await reader.read(_BLOCK_BYTES)
        if not block:
            break
        line += block
    return line


async def _run_until_disconnect(
    work: Coroutine[Any, Any, bytes], reader: asyncio.StreamReader
) -> bytes | BaseException:
    """The work's result or exception. Interrupted code disconnects, which cancels its call."""
    working = asyncio.create_task(work)
    disconnected = asyncio.create_task(reader.read(1))
    await asyncio.wait([working, disconnected], return_when="FIRST_COMPLETED")
    working.cancel()
    disconnected.cancel()
    result, _ = await asyncio.gather(working, disconnected, return_exceptions=True)
    return result
