"""The kernel's protocol, for the clients that speak it themselves."""

from collections.abc import Iterable
from typing import Any

from ..connection import expect

Message = dict[str, Any]


def execute_request(code: str) -> dict[str, object]:
    return {"code": code, "silent": False, "store_history": True, "allow_stdin": False}


def answer_to(request: Message, messages: Iterable[Message]) -> str:
    """Reads until the kernel has both replied and gone idle, as only then is the output whole."""
    parts = []
    awaited = {"execute_reply", "idle"}
    for message in messages:
        if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
            continue
        kind = message["header"]["msg_type"]
        content = message["content"]
        expect(kind != "error", content)
        parts.append(text_of(content))
        awaited.discard(content.get("execution_state", kind))
        if not awaited:
            break
    return "".join(parts)


def text_of(output: dict[str, Any]) -> str:
    """The text of a message's content, or of an output in a notebook."""
    if output.get("name") == "stderr":  # IPython warns there when its cache of results is full
        return ""
    return str(output.get("text") or output.get("data", {}).get("text/plain", ""))
