"""Find and call the server's tools from confined code.

    import agent_tools
    agent_tools.search("current time")
    agent_tools.read("time/get_current_time")
    agent_tools.call("time/get_current_time", timezone="UTC")

Run as a script, this is the `tools` command. It imports little, so that it starts quickly.
"""

from __future__ import annotations

import _socket
import json
import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow the command's start
if TYPE_CHECKING:
    from typing import Any

__all__ = ["ToolError", "call", "ls", "read", "search"]

_USAGE = """\
usage: tools ls [SERVER]        names of tools
       tools search WORDS       the best matches, a line each
       tools read NAME          one tool's description and arguments
       tools call NAME [JSON]   call it, with its arguments here or on stdin"""


class ToolError(Exception):
    """A tool could not be found or called, or reported a failure."""


def ls(server: str | None = None) -> list[str]:
    """The names of all tools, or of one server's."""
    return list(_request({"verb": "ls", "name": server}))


def search(words: str) -> list[dict[str, str]]:
    """The best matches first, each a `name` and a one-line `summary`."""
    return list(_request({"verb": "search", "name": words}))


def read(name: str) -> dict[str, Any]:
    """A tool's `name`, `description` and `input_schema`."""
    return dict(_request({"verb": "read", "name": name}))


def call(name: str, /, **arguments: Any) -> Any:
    """A tool's answer: data if it is JSON, else text."""
    return _request({"verb": "call", "name": name, "arguments": arguments})


def _request(request: dict[str, Any]) -> Any:
    # A connection for each call, so that threads and processes can call at once.
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(os.environ["EXEC_TOOLS_SOCKET"])
        connection.sendall(json.dumps(request).encode() + b"\n")
        chunks = []
        while chunk := connection.recv(2**20):
            chunks.append(chunk)
        reply = json.loads(b"".join(chunks))
    except (KeyError, OSError, json.JSONDecodeError) as error:
        raise ToolError(f"The server's tools cannot be reached from here: {error!r}") from None
    finally:
        connection.close()
    for warning in reply.get("warnings", []):
        print(f"tools: {warning}", file=sys.stderr)
    if "error" in reply:
        raise ToolError(reply["error"])
    return reply["value"]


def _parse_arguments(text: str) -> dict[str, Any]:
    try:
        arguments = json.loads(text.lstrip("\ufeff")) if text.strip() else {}
    except ValueError as error:
        raise ToolError(f"The arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object.")
    return arguments


def _main(verb: str = "", *words: str) -> int:
    if verb == "ls" and len(words) <= 1:
        answer: Any = "\n".join(ls(*words))
    elif verb == "search" and words:
        found = search(" ".join(words))
        if not found:
            raise ToolError("No tool matches. `tools ls` lists them all.")
        answer = "\n".join(f"{tool['name']}: {tool['summary']}" for tool in found)
    elif verb == "read" and len(words) == 1:
        answer = read(words[0])
    elif verb == "call" and 1 <= len(words) <= 2:
        from_stdin = len(words) == 1 or words[1] == "-"
        text = sys.stdin.read() if from_stdin else words[1]
        answer = call(words[0], **_parse_arguments(text))
    else:
        wants_help = verb in ("help", "-h", "--help")
        print(_USAGE, file=sys.stdout if wants_help else sys.stderr)
        return 0 if wants_help else 2
    if not isinstance(answer, str):
        answer = json.dumps(answer, ensure_ascii=False, separators=(",", ":"))
    if answer:
        print(answer.removesuffix("\n"), flush=True)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(_main(*sys.argv[1:]))
    except ToolError as failure:
        sys.exit(f"tools: {failure}")
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os._exit(0)
