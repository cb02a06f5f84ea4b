"""What a tool is, wherever it comes from."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

# One request to a tool, or one answer of a script.
MAX_BYTES = 64 * 2**20


class ToolFailure(Exception):
    """Its message goes to the calling code."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input_schema: dict[str, Any]
    call: Callable[[str, dict[str, Any]], Awaitable[Any]]
    """Takes the calling session's id and the arguments."""


def data_or_text(text: str) -> Any:
    """Tools often send an object or an array as text."""
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else text
    except (ValueError, RecursionError):
        return text
