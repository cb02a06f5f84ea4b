"""jupyter-exec-agent with its defaults: every run is recorded, and every kernel confined."""

import contextlib
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import processes
from ..connection import Connection, McpClient, McpConnection, McpProcess, expect
from ..server import Server
from .base import ServerSystem, Session

API = "/exec-agent/v1"
BRIDGE = ("jupyter-exec-agent", "mcp")


class OursOverRest(ServerSystem):
    """Our extension, called through its REST API."""

    name = "Ours (REST)"

    def open(self) -> "RestSession":
        return RestSession(self.server)


class OursOverMcp(ServerSystem):
    """Our extension, called through its MCP route."""

    name = "Ours (MCP)"

    def open(self) -> Session:
        return McpSession(self.connect(), self.server)

    def connect(self) -> McpClient:
        return McpConnection(self.server.port, self.server.token, "/exec-agent/mcp")

    def start_bridge(self, command: Sequence[str] = BRIDGE) -> McpClient:
        """It finds the server by itself, as it does for a person's client."""
        program, *arguments = command
        argv = [str(Path(sys.executable).with_name(program)), *arguments]
        return McpProcess(argv, self.server.root, processes.environment(self.home))


class FirstRelease(OursOverRest):
    """Release 0.1.0, from this repository's history."""

    name = "Release 0.1.0 (REST)"
    revision = "53a89bb"


class RestSession(Session):
    """One of our sessions. `last_run` is the whole reply to its latest run."""

    def __init__(self, server: Server) -> None:
        self._http = server.connect()
        self.id = self._http.call("POST", f"{API}/sessions", {})["session_id"]

    def run(self, code: str) -> str:
        run = self._http.call("POST", f"{API}/sessions/{self.id}/runs", {"code": code})
        while not run["terminal"]:
            run = self._http.call("GET", f"{API}/runs/{run['run_id']}?wait_secs=45")
        expect(run["status"] == "completed", run["error"])
        self.last_run = run
        return str(run["stdout"] if run["result"] is None else run["result"])

    def full_output(self, answer: str) -> str:
        return _read_log(self._http, self.last_run["run_id"])

    def close(self) -> None:
        self._http.send("DELETE", f"{API}/sessions/{self.id}")
        self._http.close()


class McpSession(Session):
    """One of our sessions. Closing it closes the client too."""

    def __init__(self, mcp: McpClient, server: Server) -> None:
        self._mcp = mcp
        self._server = server
        reply = self._mcp.tool("execution_session_create")
        self._id = re.findall(r"session-\w+", reply)[0]

    def run(self, code: str) -> str:
        reply = self._mcp.tool("execution_run", session_id=self._id, code=code)
        self._run_id, status, _ = reply.split(maxsplit=2)
        expect(status == "completed", reply)
        return reply.rpartition("result:\n")[2].partition("\nnotice ")[0]

    def full_output(self, answer: str) -> str:
        with contextlib.closing(self._server.connect()) as http:
            return _read_log(http, self._run_id)

    def close(self) -> None:
        self._mcp.tool("execution_session_close", session_id=self._id)
        self._mcp.close()


def _read_log(http: Connection, run_id: str) -> str:
    pages = []
    line = 1
    while line:
        page = http.call("GET", f"{API}/runs/{run_id}/log?start_line={line}")
        pages.append(page["text"])
        line = page["next_line"]
    return "".join(pages)
