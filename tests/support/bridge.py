"""The stdio bridge as a process, spoken to line by line as an MCP client does."""

import contextlib
import itertools
import json
import subprocess
import sys
import tempfile

import psutil

# The last revision of MCP that has an `initialize` handshake, and the first that has none.
LEGACY = "2025-11-25"
MODERN = "2026-07-28"
CLIENT = {"name": "test", "version": "1"}


def message(revision, method, params, request_id=None):
    """A JSON-RPC request, or a notification if it has no id."""
    if revision == MODERN and request_id is not None:
        envelope = {"protocolVersion": MODERN, "clientCapabilities": {}, "clientInfo": CLIENT}
        params = {
            **params,
            "_meta": {f"io.modelcontextprotocol/{k}": v for k, v in envelope.items()},
        }
    identity = {} if request_id is None else {"id": request_id}
    return {"jsonrpc": "2.0", "method": method, "params": params, **identity}


def initialize_params(revision):
    return {"protocolVersion": revision, "capabilities": {}, "clientInfo": CLIENT}


class Bridge:
    """A running `jupyter exec-agent mcp`. `answers` holds the responses read so far, by id."""

    def __init__(self, env, cwd, *arguments, revision=LEGACY):
        self.revision = revision
        self.answers = {}
        self._ids = itertools.count(1)
        self._stack = contextlib.ExitStack()
        self._stderr = self._stack.enter_context(tempfile.TemporaryFile("a+"))  # noqa: SIM115
        self.process = self._stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", "jupyter_exec_agent.cli", "mcp", *map(str, arguments)],
                env=env,
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                text=True,
            )
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def stderr(self):
        self._stderr.seek(0)
        return self._stderr.read()

    def initialize(self):
        """The server's instructions."""
        if self.revision == MODERN:
            return self.answer(self.send("server/discover"))["result"]["instructions"]
        result = self.answer(self.send("initialize", **initialize_params(self.revision)))["result"]
        self.notify("notifications/initialized")
        return result["instructions"]

    def send(self, method, /, **params):
        request_id = next(self._ids)
        self._write(message(self.revision, method, params, request_id))
        return request_id

    def notify(self, method, /, **params):
        self._write(message(self.revision, method, params))

    def _write(self, sent):
        print(json.dumps(sent), file=self.process.stdin, flush=True)

    def answer(self, request_id):
        while request_id not in self.answers:
            line = self.process.stdout.readline()
            assert line, self.stderr()
            received = json.loads(line)
            self.answers[received.get("id")] = received
        return self.answers[request_id]

    def call(self, tool, /, **arguments):
        """The result's text."""
        answer = self.answer(self.send("tools/call", name=tool, arguments=arguments))
        return answer["result"]["content"][0]["text"]

    def leave(self):
        """Close its stdin, as a client that exits does, and return its exit code."""
        self.process.stdin.close()
        return self.process.wait()

    def kill_tree(self):
        """Kill it and its descendants, which is how some editors stop an MCP server."""
        for child in psutil.Process(self.process.pid).children(recursive=True):
            child.kill()
        self.process.kill()
        self.process.wait()
