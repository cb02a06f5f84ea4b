"""The HTTP and MCP clients for every system: blocking, kept alive, and with little overhead."""

import http.client
import json
from typing import Any

TIMEOUT_SECS = 180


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


class McpConnection(Connection):
    """MCP's Streamable HTTP. The SDK's client would add milliseconds of its own to each call."""

    def __init__(self, port: int, token: str, path: str) -> None:
        super().__init__(port, token)
        self.headers["Accept"] = "application/json, text/event-stream"
        self._path = path
        self._requests = 0
        client = {"name": "benchmark", "version": "1"}
        negotiated = self._request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        self.headers["MCP-Protocol-Version"] = negotiated["protocolVersion"]
        self.send("POST", path, {"jsonrpc": "2.0", "method": "notifications/initialized"})

    def tool(self, tool: str, /, **arguments: object) -> str:
        result = self._request("tools/call", name=tool, arguments=arguments)
        text = "\n".join(block["text"] for block in result["content"])
        expect(not result.get("isError"), text)
        return text

    def _request(self, method: str, **params: object) -> Any:
        self._requests += 1
        request = {"jsonrpc": "2.0", "id": self._requests, "method": method, "params": params}
        content = self.send("POST", self._path, request)
        if not content.startswith(b"{"):  # a stream of events, whose last is the reply
            content = content.rpartition(b"\ndata:")[2]
        reply = json.loads(content)
        expect("result" in reply, reply)
        return reply["result"]
