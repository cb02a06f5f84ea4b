"""The HTTP and MCP clients for every system: blocking, kept alive, and with little overhead."""

import http.client
import json
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

TIMEOUT_SECS = 180
_REVISION = "2025-06-18"


class WrongAnswer(Exception):
    """A system refused a request, or gave a wrong result."""


def expect(condition: object, answer: object) -> None:
    if not condition:
        raise WrongAnswer(str(answer)[:500])


class Connection:
    """One keep-alive HTTP connection to a server on loopback."""

    def __init__(self, port: int, token: str) -> None:
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._http = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECS)

    def send(self, method: str, path: str, body: object = None) -> bytes:
        encoded = None if body is None else json.dumps(body).encode()
        self._http.request(method, path, encoded, self.headers)
        reply = self._http.getresponse()
        content = reply.read()
        if reply.status >= 300:
            raise WrongAnswer(f"{method} {path}: {reply.status} {content[:500]!r}")
        return content

    def call(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.send(method, path, body) or "null")

    def close(self) -> None:
        self._http.close()


class McpClient(ABC):
    """A plain MCP client. The SDK's would add milliseconds of its own to each call."""

    _requests = 0

    @abstractmethod
    def close(self) -> None: ...

    def list_tools(self) -> None:
        listed = self._request("tools/list")
        expect(listed["tools"], listed)

    def tool(self, tool: str, /, **arguments: object) -> str:
        result = self._request("tools/call", name=tool, arguments=arguments)
        text = "\n".join(block["text"] for block in result["content"])
        expect(not result.get("isError"), text)
        return text

    def _request(self, method: str, **params: object) -> Any:
        self._requests += 1
        request = {"jsonrpc": "2.0", "id": self._requests, "method": method, "params": params}
        reply = json.loads(self._exchange(request))
        expect("result" in reply, reply)
        return reply["result"]

    def _initialize(self) -> None:
        client = {"name": "benchmark", "version": "1"}
        self._request("initialize", protocolVersion=_REVISION, capabilities={}, clientInfo=client)
        self._exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})

    @abstractmethod
    def _exchange(self, message: Mapping[str, object]) -> bytes:
        """Send a message, and return the response if it is a request."""


class McpConnection(Connection, McpClient):
    """MCP's Streamable HTTP."""

    def __init__(self, port: int, token: str, path: str) -> None:
        super().__init__(port, token)
        self.headers["Accept"] = "application/json, text/event-stream"
        self._path = path
        self._initialize()

    def _exchange(self, message: Mapping[str, object]) -> bytes:
        content = self.send("POST", self._path, message)
        self.headers["MCP-Protocol-Version"] = _REVISION
        # It may be a stream of events, whose last is the response.
        return content if content.startswith(b"{") else content.rpartition(b"\ndata:")[2]


class McpProcess(McpClient):
    """MCP over the standard streams of a command that it starts."""

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        self._process = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=nowhere
        )
        self._initialize()

    def close(self) -> None:
        self._process.communicate(timeout=TIMEOUT_SECS)

    def _exchange(self, message: Mapping[str, object]) -> bytes:
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()
        return self._process.stdout.readline() if "id" in message else b""
