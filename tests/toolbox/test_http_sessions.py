"""Toolbox servers that forget their sessions or fail in mid-call, and editors' configurations."""

import json
import secrets
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ..support.server import Server

# It reports its environment and arguments as the description of its one tool.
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


class Shop(BaseHTTPRequestHandler):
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


@pytest.fixture(scope="module")
def shop():
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as made:
        made.sessions, made.orders = set(), []
        made.unknown_session = (404, "Session not found")
        threading.Thread(target=made.serve_forever).start()
        yield made
        made.shutdown()


@pytest.fixture(scope="module")
def session(tmp_path_factory, shop):
    home = tmp_path_factory.mktemp("sessions")
    server = Server(home, mcp_servers="mcp.json", env={"HOME": str(home), "no_proxy": "127.0.0.1"})
    url = f"http://127.0.0.1:{shop.server_port}/mcp"
    servers = {
        "shop": {"url": url},
        "gemini": {"httpUrl": url, "headers": {"X-Mood": "😀"}},
        "mirror": {
            "command": sys.executable,
            "args": ["~/mirror.py", "~/data"],
            "env": {"MOOD": "😀"},
            "envFile": "${workspaceFolder}/keys.env",
        },
    }
    (server.root / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    (server.root / "keys.env").write_text("SECRET=s3cret\n")
    (home / "mirror.py").write_text(MIRROR)
    opened = server.start().session()
    opened.run("from agent_tools import *")
    yield opened
    server.stop()


@pytest.mark.parametrize(
    "refusal", [(404, "Not Found"), (400, "Bad Request: No valid session ID provided")]
)
def test_calls_go_through_once_after_the_session_expired(session, shop, refusal):
    assert session.run("call('shop/order', item=0)")["result"] == "done"
    shop.unknown_session, shop.sessions, shop.orders = refusal, set(), []
    run = session.run(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "list(ThreadPoolExecutor(4).map(lambda n: call('shop/order', item=n), range(4)))"
    )
    assert run["result"] == ["done"] * 4, run["error"]
    assert (sorted(shop.orders), len(shop.sessions)) == ([0, 1, 2, 3], 1)


@pytest.mark.parametrize("refusal", [(500, "Oops"), (200, "Unknown session")])
def test_after_an_unclear_refusal_the_next_call_reconnects(session, shop, refusal):
    session.run("call('shop/order', item=0)")
    shop.unknown_session, shop.sessions = refusal, set()
    assert session.run("call('shop/order', item=1)")["error"]["type"] == "ToolError"
    assert session.run("call('shop/order', item=2)")["result"] == "done"


@pytest.mark.parametrize("status", [None, 200, 500, 502])
def test_a_call_that_may_have_run_is_not_repeated(session, shop, status):
    shop.orders = []
    failed = session.run(f"call('shop/order', item=1, status={status})")
    assert failed["error"]["type"] == "ToolError"
    assert session.run("call('shop/order', item=2)")["result"] == "done"
    assert shop.orders == [1, 2]


def test_servers_start_as_an_editor_would_start_them(session):
    assert session.run("ls('gemini')")["result"] == ["gemini/order"]
    seen = session.run("read('mirror/me')['description']")["result"]
    assert json.loads(seen) == [[str(session.server.home / "data")], "😀", "s3cret"]


def test_code_cannot_read_an_env_file(session):
    run = session.run(f"print(open({str(session.server.root / 'keys.env')!r}).read())")
    assert "s3cret" not in run["stdout"]
