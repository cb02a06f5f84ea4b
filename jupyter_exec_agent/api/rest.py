"""Serves the table of operations as REST routes."""

import asyncio
import contextlib
import functools
import json
from collections.abc import Mapping
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

from pydantic import BaseModel
from tornado import iostream, web

from .. import workers
from ..errors import ExecAgentError, InvalidArgument, MethodNotAllowed, NotFound
from ..operations import OPERATIONS, Document, Operation, files, invoke
from .base import PREFIX, BaseHandler

# Jupyter's own parameters, and Lab's cache busters: `v`, and a timestamp as a parameter's name.
_IGNORED_QUERY_PARAMETERS = {"token", "_xsrf", "no_track_activity", "v"}
_AGENTS_FIRST_CALLS = ("list_tools", "get_briefing", "execution_env_info")
_CHUNK_BYTES = 2**18


@functools.lru_cache(maxsize=64)  # an agent calls the same few paths again and again
def find_operation(method: str, path: str) -> tuple[Operation, Mapping[str, str]]:
    """The operation that serves a request, and the arguments in the request's path."""
    tool = OPERATIONS.get(path.removeprefix("/tools/"))
    if method == "POST" and tool and tool.tool:
        return tool, {}
    for operation in OPERATIONS.values():
        if operation.method == method and (path_arguments := operation.match(path)) is not None:
            return operation, {name: unquote(value) for name, value in path_arguments.items()}
    allowed = [other.method for other in OPERATIONS.values() if other.match(path) is not None]
    if allowed:
        raise MethodNotAllowed(f"{path} does not take {method}.", f"It takes {', '.join(allowed)}.")
    raise NotFound(
        f"There is no route {path}.",
        "GET /openapi.json lists the routes, and GET /tools the tools.",
    )


def parse_body(body: bytes | bytearray) -> dict[str, Any]:
    hint = 'Send one JSON object, such as {"code": "1 + 1"}.'
    try:
        parsed = json.loads(body) if body.strip() else {}
    except RecursionError:
        raise InvalidArgument("The body is nested too deeply.", hint) from None
    except ValueError as error:
        raise InvalidArgument(f"The body is not valid JSON: {error}.", hint) from None
    if not isinstance(parsed, dict):
        raise InvalidArgument("The body is not a JSON object.", hint)
    return parsed


class RestHandler(BaseHandler):
    """Handles every REST route, by finding its operation in the table."""

    _upload_file: BinaryIO | None = None
    _upload_stack: contextlib.ExitStack | None = None
    _cancellable_task: asyncio.Task[Any] | None = None
    """The running operation, if it is one that stops when its caller disconnects."""

    @property
    def content_security_policy(self) -> str:
        # The file route serves files that agents' code wrote. They must not run scripts in
        # Jupyter's origin.
        policy = "sandbox; img-src 'self' data:; style-src 'unsafe-inline'"
        return f"{super().content_security_policy}; {policy}"

    async def check_request(self) -> None:
        path = self.request.path.partition(f"/{PREFIX}")[2].rstrip("/")
        self._operation, self._path_arguments = find_operation(self.request.method or "", path)
        await self.authorize(self._operation)
        if self._operation.name == "upload_file":
            self._upload_stack = contextlib.ExitStack()
            self._upload_file = self._upload_stack.enter_context(
                files.open_for_upload(self.call, self._path_arguments["path"])
            )

    def check_body_size(self, size: int) -> None:
        if self._upload_file:
            files.check_upload_size(self.call, size)
        else:
            super().check_body_size(size)

    async def write_chunk(self, chunk: bytes) -> None:
        if self._upload_file:
            await workers.FILES.run(self._upload_file.write, chunk)
        else:
            await super().write_chunk(chunk)

    def on_connection_close(self) -> None:
        super().on_connection_close()
        if self._cancellable_task:
            self._cancellable_task.cancel()
        self.on_finish()

    def on_finish(self) -> None:
        if self._upload_stack:
            # Exit as if with an error, which discards the file. A completed upload has already
            # closed the stack, so then this does nothing.
            self._upload_stack.__exit__(EOFError, EOFError(), None)

    @web.authenticated
    async def get(self) -> None:
        self.raise_if_refused()
        operation = self._operation
        arguments = operation.arguments.parse(
            {**self._query_arguments(), **parse_body(self.body), **self._path_arguments}
        )
        if self._upload_stack:
            self._upload_stack.close()
        if operation.cancellable:
            self._cancellable_task = asyncio.ensure_future(invoke(operation, self.call, arguments))
            await asyncio.wait([self._cancellable_task])
            if self._cancellable_task.cancelled():
                return
            reply = self._cancellable_task.result()
        else:
            reply = await invoke(operation, self.call, arguments)
        # Lab asks for `/info` too. A browser says which page asks.
        if operation.name in _AGENTS_FIRST_CALLS and "Referer" not in self.request.headers:
            await self.warm_up()
        self.set_status(operation.status)
        if isinstance(reply, Document):
            await self._stream(reply, getattr(arguments, "download", False))
        else:
            self.finish(reply.model_dump_json() if isinstance(reply, BaseModel) else None)

    post = put = delete = get

    def _query_arguments(self) -> dict[str, str | None]:
        return {
            name: values[-1].decode(errors="replace") or None
            for name, values in self.request.query_arguments.items()
            if name not in _IGNORED_QUERY_PARAMETERS and not name.isdecimal()
        }

    async def _stream(self, document: Document, download: bool) -> None:
        # Read one block before sending headers, so that a missing file still gets an error reply.
        block = await workers.FILES.run(next, document.blocks, None)
        mime = document.mime
        if mime.startswith("text/"):
            mime += "; charset=utf-8"
        disposition = "attachment" if download else "inline"
        self.set_header("Content-Type", mime)
        self.set_header(
            "Content-Disposition",
            f"{disposition}; filename*=UTF-8''{quote(document.filename, safe='')}",
        )
        self.set_header("Cache-Control", "no-cache")
        try:
            while block is not None:
                self.write(block)
                await self.flush()
                block = await workers.FILES.run(_next_chunk, document)
        except iostream.StreamClosedError:
            pass
        except Exception as error:
            # The status is already sent. Drop the connection, or the partial file looks complete.
            connection: Any = self.request.connection
            connection.close()
            if not isinstance(error, ExecAgentError):
                raise
            self.log.warning("The download of %s failed: %s", document.filename, error.message)
        self.finish(set_content_type=mime)


def _next_chunk(document: Document) -> bytes | None:
    """Join small blocks, so that each does not cost a thread switch. None at the end."""
    chunk = bytearray()
    for block in document.blocks:
        chunk += block
        if len(chunk) >= _CHUNK_BYTES:
            break
    return bytes(chunk) or None
