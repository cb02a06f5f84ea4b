"""Serves the table of operations as REST routes."""

import asyncio
import contextlib
import json
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

from pydantic import BaseModel
from tornado import iostream, web

from .. import workers
from ..errors import ExecAgentError, InvalidArgument, MethodNotAllowed, NotFound
from ..operations import OPERATIONS, Document, Operation, files
from .base import PREFIX, Handler

# Jupyter's own, and the cache busters that Lab adds.
_NOT_ARGUMENTS = {"token", "_xsrf", "no_track_activity", "v"}


def find(method: str, path: str) -> tuple[Operation, dict[str, str]]:
    tool = OPERATIONS.get(path.removeprefix("/tools/"))
    if method == "POST" and tool and tool.tool:
        return tool, {}
    allowed = []
    for operation in OPERATIONS.values():
        if (found := operation.match(path)) is not None:
            if operation.method == method:
                return operation, {name: unquote(value) for name, value in found.items()}
            allowed.append(operation.method)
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


class RestHandler(Handler):
    _upload: BinaryIO | None = None
    _uploading: contextlib.ExitStack | None = None
    _reading: asyncio.Task[Any] | None = None
    """The operation, if it only reads files. It is cancelled when its caller hangs up."""

    @property
    def content_security_policy(self) -> str:
        # Code wrote what the file route serves. It must not run as a page of Jupyter's own.
        ours = "sandbox; img-src 'self' data:; style-src 'unsafe-inline'"
        return f"{super().content_security_policy}; {ours}"

    async def admit(self) -> None:
        path = self.request.path.partition(f"/{PREFIX}")[2].rstrip("/")
        self._operation, self._in_path = find(self.request.method or "", path)
        await self.authorize(self._operation)
        if self._operation.name == "upload_file":
            self._uploading = contextlib.ExitStack()
            self._upload = self._uploading.enter_context(
                files.receiving(self.call, self._in_path["path"])
            )

    def check_size(self, size: int) -> None:
        if self._upload:
            files.check_upload_size(self.call, size)
        else:
            super().check_size(size)

    async def take(self, chunk: bytes) -> None:
        if self._upload:
            await workers.FILES.run(self._upload.write, chunk)
        else:
            await super().take(chunk)

    def on_connection_close(self) -> None:
        super().on_connection_close()
        if self._reading:
            self._reading.cancel()
        self.on_finish()

    def on_finish(self) -> None:
        if self._uploading:  # an upload that was not completed leaves nothing behind
            self._uploading.__exit__(EOFError, EOFError(), None)

    @web.authenticated
    async def get(self) -> None:
        self.check_admitted()
        operation = self._operation
        query = {
            name: values[-1].decode(errors="replace") or None
            for name, values in self.request.query_arguments.items()
            if name not in _NOT_ARGUMENTS and not name.isdecimal()
        }
        arguments = operation.arguments.parse({**query, **parse_body(self.body), **self._in_path})
        if self._uploading:
            self._uploading.close()
        if operation.cancellable:
            self._reading = asyncio.ensure_future(operation.function(self.call, arguments))
            await asyncio.wait([self._reading])
            if self._reading.cancelled():
                return
            reply = self._reading.result()
        else:
            reply = await operation.function(self.call, arguments)
        self.set_status(operation.status)
        if isinstance(reply, Document):
            await self._stream(reply, getattr(arguments, "download", False))
        else:
            self.finish(reply.model_dump_json() if isinstance(reply, BaseModel) else None)

    post = put = delete = get

    async def _stream(self, document: Document, download: bool) -> None:
        block = await workers.FILES.run(next, document.blocks, None)  # may still refuse
        mime = document.mime + "; charset=utf-8" * document.mime.startswith("text/")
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
                block = await workers.FILES.run(_gather, document)
        except iostream.StreamClosedError:
            pass
        except Exception as error:
            # The status has been sent. A reply that ended normally would pass for a whole file.
            connection: Any = self.request.connection
            connection.close()
            if not isinstance(error, ExecAgentError):
                raise
            self.log.warning("The download of %s failed: %s", document.filename, error.message)
        self.finish(set_content_type=mime)


def _gather(document: Document) -> bytes | None:
    """Enough blocks to be worth a turn of the event loop."""
    gathered = bytearray()
    for block in document.blocks:
        gathered += block
        if len(gathered) >= 2**18:
            break
    return bytes(gathered) or None
