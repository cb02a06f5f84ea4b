"""The types and limits that all sources of tools share."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

# The limit on one request to a tool, and on one script's output.
MAX_MESSAGE_BYTES = 64 * 2**20


class ToolFailure(Exception):
    """A request failed. The calling code gets the message, as a `ToolError`."""


@dataclass(frozen=True)
class Tool:
    """Something that code can call: a built-in tool, a script or an MCP server's tool."""

    name: str
    description: str
    input_schema: dict[str, Any]
    call: Callable[[str, dict[str, Any]], Awaitable[Any]]
    """Takes the calling session's id and the arguments."""


def json_or_text(text: str) -> Any:
    """The parsed object or array if the text is one, as tools often send them. Else the text."""
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else text
    except (ValueError, RecursionError):
        return text
