"""The table of operations as an MCP server. Importing the SDK is slow, so this loads on demand."""

import asyncio
import base64
import dataclasses
import difflib
import time
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel

from .. import models, workers
from .._version import __version__
from ..errors import ExecAgentError, NotFound
from ..operations import OPERATIONS, Call, Operation, invoke
from ..operations.file_roots import FileScope
from ..operations.files import ReadFileArguments
from ..sandbox.file_access import Located
from ..service import Service
from . import briefing, images, tools
from .asgi import McpHandler
from .base import SCOPE_KEY, refusal_for
from .notebook_text import cell_as_text
from .text import as_brief_text, as_text

Context = ServerRequestContext[Any, Any]
_PROGRESS_SECS = 1.0


def session_manager(service: Service, toolset: tools.Toolset) -> StreamableHTTPSessionManager:
    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        open_world = await tools.code_reaches_outside(service)
        listed = tools.definitions(toolset, service.has_providers, open_world=open_world)
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in listed])

    server: Server[Any] = Server(
        "jupyter-exec-agent",
        version=__version__,
        instructions=briefing.instructions(service, toolset),
        on_list_tools=list_tools,
        on_call_tool=_call_tool,
        get_tool_input_schema=lambda name: None,
    )
    # Stateless for older revisions too, so that a client keeps working after the server restarts.
    # The handler has already limited the size of the body.
    return StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=2**40)


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    assert context.request is not None
    handler: McpHandler = context.request.scope[SCOPE_KEY]
    operation = _find_tool(params.name)
    try:
        reply = await _run_operation(context, handler, operation, params.arguments or {})
    except MCPError:
        raise
    except Exception as error:
        if not isinstance(error, ExecAgentError):
            handler.log.exception("The tool %s failed", params.name)
        refusal = refusal_for(error)
        if refusal.code == ExecAgentError.code:
            raise _protocol_error(types.INTERNAL_ERROR, refusal) from None
        text = f"{refusal.code}: {refusal.message}\n{refusal.hint}"
        if cell := refusal.details.get("cell"):
            text += f"\n{cell_as_text(cell)}"
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)], is_error=True
        )

    text = as_brief_text(reply) if params.name == "execute_code" else as_text(reply)
    paths = images.image_paths(reply)
    files = [Located(handler.service.workspace, path) for path in paths[: images.MAX_IMAGES]]
    if files and isinstance(reply, models.FileContent):
        files = [await _locate_read_file(handler, params.arguments or {})]
    shown = await _image_blocks(files)
    if len(shown) < len(paths):
        text += (
            f"\n[{len(shown)} of {len(paths)} images are shown; read_file shows one by its path]"
        )
    # No structuredContent: some clients drop the text and the images when it is there.
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text), *shown],
        is_error=_is_error(params.name, reply),
    )


async def _locate_read_file(handler: McpHandler, given: dict[str, Any]) -> Located:
    arguments = ReadFileArguments.parse(given)
    scope = await FileScope.of(handler.call, arguments, arguments.path)
    return await workers.FILES.run(scope.locate, arguments.path)


async def _image_blocks(files: list[Located]) -> list[types.ImageContent]:
    blocks = []
    for folder, path in files:
        if image := await workers.FILES.run(images.downsize, folder, path):
            data, mime = image
            encoded = base64.b64encode(data).decode()
            blocks.append(types.ImageContent(type="image", data=encoded, mime_type=mime))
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


def _protocol_error(code: int, refusal: ExecAgentError) -> MCPError:
    """MCP reports unknown tools and the server's own faults this way, and not as results."""
    return MCPError(code, str(refusal), {"code": refusal.code, "hint": refusal.hint})


def _find_tool(name: str) -> Operation:
    operation = OPERATIONS.get(name)
    if operation is None or not operation.tool:
        names = [tool.name for tool in tools.tools_in("all")]
        nearest = difflib.get_close_matches(name[:100], names, n=1, cutoff=0)
        refusal = NotFound(f"There is no tool {name!r}.", f"The nearest is {nearest[0]}.")
        raise _protocol_error(types.INVALID_PARAMS, refusal)
    return operation


async def _run_operation(
    context: Context, handler: McpHandler, operation: Operation, given: dict[str, Any]
) -> BaseModel:
    """Authorize and run an operation, reporting progress until it ends."""
    await handler.authorize(operation)
    run_ids: list[str] = []
    pending = handler.pending
    call = dataclasses.replace(
        handler.call, on_run=run_ids.append, cancellation=pending.cancellation, for_model=True
    )
    arguments = operation.arguments.parse(given)
    # The SDK cancels the current task whenever the connection closes, and an operation that changes
    # something must not be abandoned halfway. So it gets its own task, which the handler awaits.
    task = asyncio.ensure_future(invoke(operation, call, arguments))
    pending.task = task
    if operation.cancellable:
        pending.cancellation.add_done_callback(lambda _: task.cancel())
    started = time.monotonic()
    while True:
        await asyncio.wait([task], timeout=_PROGRESS_SECS)
        if task.done():
            break
        message = await _progress_message(call, run_ids)
        await context.session.report_progress(time.monotonic() - started, message=message)
    if task.cancelled():
        raise MCPError(types.CONNECTION_CLOSED, "The request was cancelled.")
    reply: BaseModel = task.result()
    return reply


async def _progress_message(call: Call, run_ids: list[str]) -> str | None:
    if not run_ids:
        return None
    try:
        record, _ = (await call.service.sessions()).find_run(run_ids[0])
    except ExecAgentError:  # the server is shutting down, and the run's own reply will say so
        return None
    return record.last_line or record.status
