"""One MCP tool call: it runs the operation, and gives the reply as text and images."""

import base64
import dataclasses
import difflib
import logging
from collections.abc import Awaitable, Callable

from pydantic import BaseModel

from .. import mcp_protocol as protocol
from .. import models, workers
from ..errors import ExecAgentError, NotFound
from ..mcp_protocol import Json, ProtocolError, Request
from ..operations import OPERATIONS, Call, Operation, invoke
from ..operations.file_roots import FileScope
from ..operations.files import ReadFileArguments
from ..sandbox.file_access import Located
from . import images, tools
from .base import refusal_for
from .notebook_text import cell_as_text
from .text import as_brief_text, as_text


class ToolCall:
    """A `tools/call` request. A malformed one raises `ProtocolError`."""

    def __init__(
        self,
        request: Request,
        call: Call,
        authorize: Callable[[Operation], Awaitable[None]],
        log: logging.Logger,
    ) -> None:
        arguments = request.params.get("arguments")
        if request.tool_name is None or not isinstance(arguments, dict | None):
            message = "params.name must be a string, and params.arguments an object."
            raise ProtocolError(protocol.INVALID_PARAMS, message)
        self.operation = _find_tool(request.tool_name)
        self._arguments: Json = arguments or {}
        self._run_ids: list[str] = []
        self._call = dataclasses.replace(call, on_run=self._run_ids.append)
        self._authorize = authorize
        self._log = log

    async def result(self) -> Json:
        operation = self.operation
        try:
            await self._authorize(operation)
            reply = await invoke(operation, self._call, operation.arguments.parse(self._arguments))
            return await self._result_of(reply)
        except Exception as error:
            if not isinstance(error, ExecAgentError):
                self._log.exception("The tool %s failed", operation.name)
            refusal = refusal_for(error)
        if refusal.code == ExecAgentError.code:
            raise _protocol_error(protocol.INTERNAL_ERROR, refusal)
        text = f"{refusal.code}: {refusal.message}\n{refusal.hint}"
        if cell := refusal.details.get("cell"):
            text += f"\n{cell_as_text(cell)}"
        return protocol.text_result(text, is_error=True)

    async def progress_message(self) -> str | None:
        if not self._run_ids:
            return None
        try:
            record, _ = (await self._call.service.sessions()).find_run(self._run_ids[0])
        except ExecAgentError:  # the server is shutting down, and the run's own reply will say so
            return None
        return record.last_line or record.status

    async def _result_of(self, reply: BaseModel) -> Json:
        """No structuredContent: some clients drop the text and the images when it is there."""
        name = self.operation.name
        text = as_brief_text(reply) if name == "execute_code" else as_text(reply)
        paths = images.image_paths(reply)
        files = [Located(self._call.service.workspace, path) for path in paths[: images.MAX_IMAGES]]
        if files and isinstance(reply, models.FileContent):
            files = [await self._locate_read_file()]
        shown = await _image_blocks(files)
        if len(shown) < len(paths):
            text += (
                f"\n[{len(shown)} of {len(paths)} images are shown; "
                "read_file shows one by its path]"
            )
        result = protocol.text_result(text, is_error=_is_error(name, reply))
        result["content"] += shown
        return result

    async def _locate_read_file(self) -> Located:
        arguments = ReadFileArguments.parse(self._arguments)
        scope = await FileScope.of(self._call, arguments, arguments.path)
        return await workers.FILES.run(scope.locate, arguments.path)


async def _image_blocks(files: list[Located]) -> list[Json]:
    blocks = []
    room = images.MAX_TOTAL_BYTES
    for number, (folder, path) in enumerate(files):
        share = room // (len(files) - number)
        if image := await workers.FILES.run(images.downsize, folder, path, share):
            data, mime = image
            room -= len(data)
            encoded = base64.b64encode(data).decode()
            blocks.append({"type": "image", "data": encoded, "mimeType": mime})
    return blocks


def _is_error(name: str, reply: BaseModel) -> bool:
    if isinstance(reply, models.AccessRequest):
        return reply.status == "failed"
    if isinstance(reply, models.Restore):
        return bool(reply.from_notebook) and not reply.restored
    if isinstance(reply, models.NotebookRuns):
        return reply.status == "failed"
    has_error = (
        isinstance(reply, models.Run | models.PythonResult | models.Task)
        and reply.error is not None
    )
    # A cancelled run has an error, but the call that cancelled it has succeeded.
    return has_error and name != "execution_job_cancel"


def _protocol_error(code: int, refusal: ExecAgentError) -> ProtocolError:
    """MCP reports unknown tools and the server's own faults this way, and not as results."""
    return ProtocolError(code, str(refusal), {"code": refusal.code, "hint": refusal.hint})


def _find_tool(name: str) -> Operation:
    operation = OPERATIONS.get(name)
    if operation is None or not operation.tool:
        names = [tool.name for tool in tools.tools_in("all")]
        nearest = difflib.get_close_matches(name[:100], names, n=1, cutoff=0)
        refusal = NotFound(f"There is no tool {name!r}.", f"The nearest is {nearest[0]}.")
        raise _protocol_error(protocol.INVALID_PARAMS, refusal)
    return operation
