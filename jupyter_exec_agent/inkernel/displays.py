"""Routes rich output through the publisher, so that it keeps its order and its size is bounded."""

from __future__ import annotations

import contextlib
import json
import math
from typing import Any

from . import patches
from .parents import ParentTracker
from .protocol import KEY, DisplayNotes, WidgetCapture
from .publisher import OutputPublisher
from .streams import Streams
from .text import valid_text

_OUTPUT_TYPES = {"display_data", "update_display_data", "execute_result", "error", "clear_output"}
_WIDGET_TYPES = {"comm_open", "comm_msg"}
# A format shorter than this is sent, however low the limit is.
_ALWAYS_SENT_CHARS = 4096
# Plain text over the limit keeps this much of its start and of its end.
_EXCERPT_CHARS = 2000


class DisplayRouter:
    """Sees each message that ipykernel sends, and takes over the sending of outputs."""

    def __init__(
        self,
        kernel: Any,
        publisher: OutputPublisher,
        streams: Streams,
        parents: ParentTracker,
        max_bytes: int,
    ) -> None:
        self._publisher = publisher
        self._streams = streams
        self._parents = parents
        self._max_bytes = max_bytes
        self._capturing: set[str] = set()  # the Output widgets whose `with` block is running
        patches.wrap_session_send(kernel, self._send)

    def _send(
        self, send: patches.Function, socket: Any, message: Any, *args: Any, **kwargs: Any
    ) -> Any:
        """`message` is a whole message, or only its type, with the content as the next argument."""
        if isinstance(message, dict):
            message_type = message["header"]["msg_type"]
            content = message["content"]
        else:
            message_type = message
            content = args[0] if args else kwargs.get("content")

        if self._streams.forked:  # a forked child cannot use the sockets
            if message_type == "display_data":
                print(content.get("data", {}).get("text/plain", ""))
            return None
        if message_type in _OUTPUT_TYPES:
            self._publish(message_type, content)
            return None
        if message_type == "comm_msg":
            self._track_output_widgets(content)
        if message_type in _WIDGET_TYPES and "metadata" in kwargs:
            # Under flow control too, or a flood of widget updates would crowd output out.
            with self._publisher.reserve() as marks:
                kwargs["metadata"] = {**(kwargs["metadata"] or {}), KEY: marks}
                return send(socket, message, *args, **kwargs)
        return send(socket, message, *args, **kwargs)

    def _track_output_widgets(self, content: Any) -> None:
        """An Output widget sets its `msg_id` as its `with` block starts, and clears it after."""
        with contextlib.suppress(KeyError, TypeError):
            if content["data"]["state"]["msg_id"]:
                self._capturing.add(content["comm_id"])
            else:
                self._capturing.discard(content["comm_id"])

    def _publish(self, message_type: str, content: dict[str, Any]) -> None:
        if self._capturing:
            content = {**content, KEY: WidgetCapture(widget=max(self._capturing))}
        self._streams.drain()
        size = _drop_large_formats(content, self._max_bytes)
        self._publisher.publish(message_type, _sendable(content), self._parents.current(), size)


def _sendable(value: Any) -> Any:
    """Jupyter loses a message that has a lone surrogate, and warns of one that has a NaN."""
    if isinstance(value, str):
        return valid_text(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, dict):
        return {_sendable(key): _sendable(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_sendable(item) for item in value]
    return value


def _drop_large_formats(content: dict[str, Any], max_bytes: int) -> int:
    """Takes each format that is too large out of `content`. Returns the size of the rest."""
    data = dict(content.get("data", {}))
    kept_size = 0
    left_out = {}
    for mime, value in list(data.items()):
        length = len(value if isinstance(value, (str, bytes)) else json.dumps(value, default=str))
        file_size = length * 3 // 4 if _is_base64(mime) else length
        if file_size <= max_bytes or length < _ALWAYS_SENT_CHARS:
            kept_size += length
            continue
        left_out[mime] = file_size
        del data[mime]
        if mime == "text/plain":
            data[mime] = f"{value[:_EXCERPT_CHARS]} … {value[-_EXCERPT_CHARS:]}"
    if left_out:
        metadata = content.get("metadata") or {}
        notes: DisplayNotes = metadata.get(KEY, {})
        notes = {**notes, "left_out": left_out}
        content.update(data=data, metadata={**metadata, KEY: notes})
    return kept_size


def _is_base64(mime: str) -> bool:
    return mime == "application/pdf" or (mime.startswith("image/") and "svg" not in mime)
