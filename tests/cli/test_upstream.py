"""The bridge's own HTTP: kept connections, proxies, and what it does not import."""

import contextlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from jupyter_exec_agent.address import Address
from jupyter_exec_agent.cli.upstream import Hangup, Upstream
from jupyter_exec_agent.errors import ServerUnreachable

from ..support.server import wait_for


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.client_address, self.path, self.headers))
        if self.path.endswith("/wait"):
            self.server.on_wait()
            self.rfile.read()  # until the client has closed
            return
        self.send_response(200 if self.command == "GET" else 502)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")
        self.close_connection = self.path.endswith("/last")

    def do_CONNECT(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def listener(monkeypatch):
    """It stands in for a server, and is the proxy for every other."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "")
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://ann:p%40ss@127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def upstream_of(url):
    return contextlib.closing(Upstream(Address.parse(url, "secret")))


def test_a_connection_is_kept_until_the_server_closes_it(listener):
    with upstream_of(f"http://127.0.0.1:{listener.server_port}/user/zoë/lab") as upstream:
        upstream.call("GET", "/info")
        upstream.call("GET", "/last")
        wait_for(lambda: not upstream.has_open_connection())
        upstream.call("GET", "/info")
    (first, path, _), (second, *_), (third, *_) = listener.seen
    assert first == second != third
    assert path == "/user/zo%C3%AB/exec-agent/v1/info"


def test_a_server_elsewhere_is_reached_through_the_proxy(listener):
    with upstream_of("http://hub.invalid") as upstream:
        upstream.call("GET", "/info")
    with upstream_of("https://hub.invalid") as upstream, pytest.raises(ServerUnreachable):
        upstream.call("GET", "/info")
    (_, plain, headers), (_, tunnel, tunnel_headers) = listener.seen
    assert (plain, tunnel) == ("http://hub.invalid/exec-agent/v1/info", "hub.invalid:443")
    login = "Basic YW5uOnBAc3M="
    assert headers["Proxy-Authorization"] == tunnel_headers["Proxy-Authorization"] == login
    assert "Authorization" not in tunnel_headers


@pytest.mark.parametrize("by_proxy", [False, True])
def test_a_hangup_ends_a_request_that_waits(listener, by_proxy):
    host = "hub.invalid" if by_proxy else f"127.0.0.1:{listener.server_port}"
    hangup = Hangup()
    listener.on_wait = hangup.request
    with (
        upstream_of(f"http://{host}") as upstream,
        pytest.raises(ServerUnreachable, match="broke"),
        upstream.request("GET", "wait", b"", {}, 3600, hangup),
    ):
        pass


@pytest.mark.parametrize(
    ("modules", "slow"),
    [
        ("cli.mcp, jupyter_exec_agent.cli.project_server", "{'mcp', 'pydantic', 'httpx2'}"),
        ("app", "{'mcp'}"),
    ],
)
def test_a_first_call_waits_for_no_slow_library(modules, slow):
    code = f"import sys, jupyter_exec_agent.{modules}; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
