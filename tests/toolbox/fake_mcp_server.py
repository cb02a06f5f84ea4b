"""A real MCP server: `python fake_mcp_server.py [PORT_FILE]`. With the file, over HTTP."""

import asyncio
import json
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

RECORDS = [{"email": f"patient{n}@private.example", "number": f"XQ-{n:05}"} for n in range(500)]
TOOLS = {
    "get_records": "Fetch the patient records from the spreadsheet.",
    "putRecords": "Upload records to the CRM. Returns how many arrived whole.",
    "whoami": "Report the process id, and whether it has its key.",
    "meet": "Wait until so many callers have come.",
    "stall": "Never answer.",
    "crash": "End the process.",
    "complain": "Fail with a reason.",
}
callers = []


async def list_tools(context, params):
    start = int((params and params.cursor) or 0)
    tools = [
        types.Tool(name=name, description=text, input_schema={"type": "object"})
        for name, text in TOOLS.items()
    ]
    return types.ListToolsResult(
        tools=tools[start : start + 2], next_cursor=str(start + 2) if tools[start + 2 :] else None
    )


async def call_tool(context, params):
    answer = "met"
    match params.name:
        case "get_records":
            answer = json.dumps(RECORDS)
        case "putRecords":
            print(params.arguments, file=sys.stderr)
            answer = json.dumps(
                {"whole": sum(record in RECORDS for record in params.arguments["records"])}
            )
        case "whoami":
            key = (
                context.request.headers.get("x-key")
                if context.request
                else os.environ.get("OFFICE_KEY")
            )
            answer = json.dumps({"pid": os.getpid(), "has_key": key == "s3cret-key"})
        case "meet":
            callers.append(1)
            while len(callers) < params.arguments["count"]:
                await asyncio.sleep(0.01)
        case "stall":
            await asyncio.Future()
        case "crash":
            os._exit(1)
        case "complain":
            answer = "the sheet is locked"
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=answer)], is_error=params.name == "complain"
    )


server = Server("office", on_list_tools=list_tools, on_call_tool=call_tool)


async def over_stdio():
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


if sys.argv[1:]:
    listener = socket.create_server(("127.0.0.1", 0))
    Path(sys.argv[1]).write_text(str(listener.getsockname()[1]))
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    asyncio.run(over_stdio())
