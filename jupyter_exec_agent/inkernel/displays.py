"""Rich output takes its turn in the outbox, and what is too large never leaves the kernel."""

from __future__ import annotations

import contextlib
import json
import math
from typing import Any

from . import KEY
from .parents import ParentTracker
from .publisher import OutputPublisher
from .streams import Streams
from .values import valid_text

_OUTPUTS = {"display_data", "update_display_data", "execute_result", "error", "clear_output"}


def route(
    kernel: Any, outbox: OutputPublisher, streams: Streams, origins: ParentTracker, max_bytes: int
) -> None:
    send = kernel.session.send
    capturing: set[str] = set()  # the Output widgets whose `with` block is running

    def send_in_turn(socket: Any, message: Any, *args: Any, **kwargs: Any) -> Any:
        whole = isinstance(message, dict)
        kind = message["header"]["msg_type"] if whole else message
        content: Any = message["content"] if whole else args[0] if args else kwargs.get("content")
        if kind == "comm_msg":
            with contextlib.suppress(KeyError, TypeError):
                entering = content["data"]["state"]["msg_id"]
                (capturing.add if entering else capturing.discard)(content["comm_id"])
        if kind in ("comm_open", "comm_msg") and "metadata" in kwargs and not streams.forked:
            with outbox.turn() as marks:  # else a flood of them would crowd output out
                kwargs["metadata"] = {**(kwargs["metadata"] or {}), **marks}
                return send(socket, message, *args, **kwargs)
        if kind not in _OUTPUTS:
            return None if streams.forked else send(socket, message, *args, **kwargs)
        if capturing:
            content = {**content, KEY: {"widget": max(capturing)}}
        if streams.forked:
            if kind == "display_data":
                print(content.get("data", {}).get("text/plain", ""))
            return None
        streams.drain()
        size = _bound(content, max_bytes)
        outbox.publish(kind, _sendable(content), origins.current(), size)
        return None

    kernel.session.send = send_in_turn


def _sendable(value: Any) -> Any:
    """Jupyter loses a message that has a lone surrogate, and warns of one that has a NaN."""
    if isinstance(value, str):
        return valid_text(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, dict):
        return {_sendable(key): _sendable(item) for key, item in value.items()}
    return [_sendable(item) for item in value] if isinstance(value, (list, tuple)) else value


def _bound(content: dict[str, Any], max_bytes: int) -> int:
    """Take out each format that is too large, note its size, and return the size of the rest."""
    data, total, left_out = dict(content.get("data", {})), 0, {}
    for mime, value in list(data.items()):
        size = len(value if isinstance(value, (str, bytes)) else json.dumps(value, default=str))
        encoded = mime == "application/pdf" or (mime.startswith("image/") and "svg" not in mime)
        if (size * 3 // 4 if encoded else size) <= max_bytes or size < 4096:
            total += size
            continue
        left_out[mime] = size * 3 // 4 if encoded else size
        del data[mime]
        if mime == "text/plain":
            data[mime] = f"{value[:2000]} … {value[-2000:]}"
    if left_out:
        metadata = content.get("metadata") or {}
        ours = {**metadata.get(KEY, {}), "left_out": left_out}
        content.update(data=data, metadata={**metadata, KEY: ours})
    return total
