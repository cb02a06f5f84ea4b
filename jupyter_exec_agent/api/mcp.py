"""The table of operations as an MCP server. Importing the SDK is slow, so this loads on demand."""

import asyncio
import base64
import dataclasses
import difflib
import time
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel

from .. import models
from .._version import __version__
from ..errors import ExecAgentError, NotFound
from ..operations import OPERATIONS, Call
from ..service import Service
from . import briefing, images, tools
from .base import SCOPE_KEY, Handler, refusal_for
from .text import as_brief_text, as_text

Context = ServerRequestContext[Any, Any]
_PROGRESS_SECS = 1.0
_working: set[asyncio.Future[Any]] = set()


def session_manager(service: Service, toolset: tools.Toolset) -> StreamableHTTPSessionManager:
    listed = tools.definitions(toolset, service.has_providers)
    listing = types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in listed])

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return listing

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
    handler: Handler = context.request.scope[SCOPE_KEY]
    try:
        reply = await _perform(context, handler, params.name, params.arguments or {})
    except Exception as error:
        if not isinstance(error, ExecAgentError):
            handler.log.exception("The tool %s failed", params.name)
        refusal = refusal_for(error)
        text = f"{refusal.code}: {refusal.message}\n{refusal.hint}"
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)], is_error=True
        )

    text = as_brief_text(reply) if params.name == "execute_code" else as_text(reply)
    paths = images.images_in(reply)
    shown: list[types.ContentBlock] = []
    for path in paths[: images.MAX_IMAGES]:
        if image := await asyncio.to_thread(images.downsized, handler.service.workspace, path):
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


async def _perform(
    context: Context, handler: Handler, name: str, given: dict[str, Any]
) -> BaseModel:
    entry = OPERATIONS.get(name)
    if entry is None or not entry.tool:
        nearest = difflib.get_close_matches(
            name[:100], [tool.name for tool in tools.tools_in("all")], 1, 0
        )
        raise NotFound(f"There is no tool {name!r}.", f"The nearest is {nearest[0]}.")
    await handler.authorize(entry)
    awaited: list[str] = []
    call = dataclasses.replace(handler.call, on_run=awaited.append)
    work = asyncio.ensure_future(entry.function(call, entry.arguments.parse(given)))
    # The work goes on if the client leaves, as it does over REST.
    _working.add(work)
    work.add_done_callback(_forget)
    started = time.monotonic()
    while not (await asyncio.wait([work], timeout=_PROGRESS_SECS))[0]:
        await context.session.report_progress(
            time.monotonic() - started, message=await _doing(call, awaited)
        )
    reply: BaseModel = work.result()
    return reply


def _forget(work: asyncio.Future[Any]) -> None:
    _working.discard(work)
    if not work.cancelled():
        work.exception()  # a refusal that nobody waits for is no error to log


async def _doing(call: Call, run_ids: list[str]) -> str | None:
    if not run_ids:
        return None
    record = (await call.service.sessions()).find_run(run_ids[0])[0]
    return record.last_line or record.status
