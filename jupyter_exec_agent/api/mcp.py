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
from ..operations import OPERATIONS, Call, Operation
from ..service import Service
from . import briefing, images, tools
from .asgi import McpHandler
from .base import SCOPE_KEY, refusal_for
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
    # Stateless for older revisions too: a client outlives a restart of the server.
    return StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=2**40)


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    assert context.request is not None
    handler: McpHandler = context.request.scope[SCOPE_KEY]
    entry = _tool_named(params.name)
    try:
        reply = await _perform(context, handler, entry, params.arguments or {})
    except MCPError:
        raise
    except Exception as error:
        if not isinstance(error, ExecAgentError):
            handler.log.exception("The tool %s failed", params.name)
        refusal = refusal_for(error)
        if refusal.code == ExecAgentError.code:
            raise _protocol_error(types.INTERNAL_ERROR, refusal) from None
        text = f"{refusal.code}: {refusal.message}\n{refusal.hint}"
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)], is_error=True
        )

    text = as_brief_text(reply) if params.name == "execute_code" else as_text(reply)
    paths = images.images_in(reply)
    shown: list[types.ContentBlock] = []
    for path in paths[: images.MAX_IMAGES]:
        if image := await workers.FILES.run(images.downsized, handler.service.workspace, path):
            shown.append(
                types.ImageContent(
                    type="image", data=base64.b64encode(image[0]).decode(), mime_type=image[1]
                )
            )
    if len(shown) < len(paths):
        text += (
            f"\n[{len(shown)} of {len(paths)} images are shown; read_file shows one by its path]"
        )
    # No structuredContent: some clients drop the text and the images when it is there.
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text), *shown],
        is_error=_failed(params.name, reply),
    )


def _failed(name: str, reply: BaseModel) -> bool:
    ended_badly = (
        isinstance(reply, models.Run | models.PythonResult | models.Task)
        and reply.error is not None
    )
    return ended_badly and name != "execution_job_cancel"


def _protocol_error(code: int, refusal: ExecAgentError) -> MCPError:
    """MCP reports unknown tools and the server's own faults this way, and not as results."""
    return MCPError(code, str(refusal), {"code": refusal.code, "hint": refusal.hint})


def _tool_named(name: str) -> Operation:
    entry = OPERATIONS.get(name)
    if entry is None or not entry.tool:
        nearest = difflib.get_close_matches(
            name[:100], [tool.name for tool in tools.tools_in("all")], 1, 0
        )
        refusal = NotFound(f"There is no tool {name!r}.", f"The nearest is {nearest[0]}.")
        raise _protocol_error(types.INVALID_PARAMS, refusal)
    return entry


async def _perform(
    context: Context, handler: McpHandler, entry: Operation, given: dict[str, Any]
) -> BaseModel:
    await handler.authorize(entry)
    awaited: list[str] = []
    pending = handler.pending
    call = dataclasses.replace(
        handler.call, on_run=awaited.append, cancellation=pending.cancellation
    )
    # A task of its own, because the SDK cancels this one whenever the connection closes, and an
    # operation that changes something must not be abandoned halfway. The handler awaits it.
    work = pending.work = asyncio.ensure_future(entry.function(call, entry.arguments.parse(given)))
    if entry.cancellable:
        pending.cancellation.add_done_callback(lambda _: work.cancel())
    started = time.monotonic()
    while not (await asyncio.wait([work], timeout=_PROGRESS_SECS))[0]:
        await context.session.report_progress(
            time.monotonic() - started, message=await _doing(call, awaited)
        )
    if work.cancelled():
        raise MCPError(types.CONNECTION_CLOSED, "The request was cancelled.")
    reply: BaseModel = work.result()
    return reply


async def _doing(call: Call, run_ids: list[str]) -> str | None:
    if not run_ids:
        return None
    try:
        record = (await call.service.sessions()).find_run(run_ids[0])[0]
    except ExecAgentError:  # the server is shutting down, and the run's own reply will say so
        return None
    return record.last_line or record.status
