"""McpServer against servers that forget their sessions or fail in the middle of a call."""

import asyncio
import contextlib
import json
import logging
import secrets
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from jupyter_exec_agent.toolbox.config import read_servers
from jupyter_exec_agent.toolbox.mcp_server import McpServer
from jupyter_exec_agent.toolbox.tool import ToolFailure

pytestmark = pytest.mark.integration

# A stdio server. The description of its one tool gives its arguments and environment.
MIRROR = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    seen = json.dumps([sys.argv[1:], os.environ.get("MOOD"), os.environ.get("SECRET")])
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "mirror", "version": "1"}},
        "tools/list": {"tools": [{"name": "me", "description": seen,
                                  "inputSchema": {"type": "object"}}]},
    }
    if "id" in request:
        result = results.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


class ShopHandler(BaseHTTPRequestHandler):
    """An MCP server with sessions. `order` is counted, and then ends as its arguments say."""

    def do_POST(self):
        shop = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request["method"] == "initialize":
            shop.sessions.add(session := secrets.token_hex(4))
            info = {"name": "shop", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}
            self.answer(200, request, session, result=hello)
        elif self.headers["Mcp-Session-Id"] not in shop.sessions:
            status, text = shop.unknown_session
            self.answer(status, request, error={"code": -32600, "message": text})
        elif "id" not in request:
            self.answer(202, request)
        elif request["method"] == "tools/list":
            tools = [{"name": "order", "inputSchema": {"type": "object"}}]
            self.answer(200, request, result={"tools": tools})
        else:
            arguments = request["params"]["arguments"]
            shop.orders.append(arguments["item"])
            if "status" not in arguments:
                self.answer(200, request, result={"content": [{"type": "text", "text": "done"}]})
            elif arguments["status"]:  # else it hangs up
                error = {"code": -32603, "message": "Payment failed: session expired"}
                self.answer(arguments["status"], request, error=error)

    def answer(self, status, request, session=None, **outcome):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if session:
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        if outcome:
            self.wfile.write(
                json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}).encode()
            )

    def log_message(self, *_):
        pass


@pytest.fixture
def shop(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), ShopHandler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        server.sessions = set()
        server.orders = []
        server.unknown_session = (404, "Session not found")
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        yield server
        server.shutdown()


@contextlib.asynccontextmanager
async def only_tool(root, entry):
    """The one tool of the server that this entry of `mcp_servers` configures."""
    (root / "mcp.json").write_text(json.dumps({"mcpServers": {"test": entry}}))
    configs, problems = read_servers("mcp.json", root)
    assert problems == []
    server = McpServer("test", configs["test"], root, logging.getLogger(__name__))
    try:
        [tool] = await server.tools()
        yield tool
    finally:
        await server.stop()


def order(tool, **arguments):
    return tool.call("session-0", arguments)


@pytest.mark.parametrize(
    "refusal", [(404, "Not Found"), (400, "Bad Request: No valid session ID provided")]
)
def test_calls_go_through_once_after_the_session_expired(tmp_path, shop, refusal):
    async def scenario():
        async with only_tool(tmp_path, {"url": shop.url}) as tool:
            assert await order(tool, item=0) == "done"
            shop.unknown_session = refusal
            shop.sessions.clear()
            shop.orders.clear()
            return await asyncio.gather(*(order(tool, item=item) for item in range(4)))

    assert asyncio.run(scenario()) == ["done"] * 4
    assert (sorted(shop.orders), len(shop.sessions)) == ([0, 1, 2, 3], 1)


@pytest.mark.parametrize("refusal", [(500, "Oops"), (200, "Unknown session")])
def test_after_an_unclear_refusal_the_next_call_reconnects(tmp_path, shop, refusal):
    async def scenario():
        async with only_tool(tmp_path, {"url": shop.url}) as tool:
            await order(tool, item=0)
            shop.unknown_session = refusal
            shop.sessions.clear()
            with pytest.raises(ToolFailure):
                await order(tool, item=1)
            assert await order(tool, item=2) == "done"

    asyncio.run(scenario())


@pytest.mark.parametrize("status", [None, 200, 500, 502])
def test_a_call_that_may_have_run_is_not_repeated(tmp_path, shop, status):
    async def scenario():
        async with only_tool(tmp_path, {"url": shop.url}) as tool:
            with pytest.raises(ToolFailure):
                await order(tool, item=1, status=status)
            assert await order(tool, item=2) == "done"

    asyncio.run(scenario())
    assert shop.orders == [1, 2]


def test_servers_start_as_an_editor_would_start_them(tmp_path, shop, monkeypatch):
    async def tool_of(entry):
        async with only_tool(tmp_path, entry) as tool:
            return tool

    gemini = {"httpUrl": shop.url, "headers": {"X-Mood": "😀"}}
    assert asyncio.run(tool_of(gemini)).name == "test/order"

    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "keys.env").write_text("SECRET=s3cret\n")
    (tmp_path / "mirror.py").write_text(MIRROR)
    mirror = {
        "command": sys.executable,
        "args": ["~/mirror.py", "~/data"],
        "env": {"MOOD": "😀"},
        "envFile": "${workspaceFolder}/keys.env",
    }
    seen = json.loads(asyncio.run(tool_of(mirror)).description)
    assert seen == [[str(tmp_path / "data")], "😀", "s3cret"]
