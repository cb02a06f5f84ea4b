"""Sends all output: in order, in messages of bounded size, and no faster than the server reads."""

from __future__ import annotations

import codecs
import contextlib
import json
import mmap
import os
import struct
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from .protocol import (
    KEY,
    RING_BYTES,
    RING_COUNT_BYTES,
    RING_SLOT,
    STREAMS,
    Acknowledge,
    Header,
    OutputMarks,
)

MESSAGE_BYTES = 256 * 1024

# Flow control. No more than this is unacknowledged, which bounds the server's memory, and means
# that the crash log's ring holds all the text that the server may not have. A larger window
# is no faster, and lets many kernels that flood take the processor from the server for longer.
_WINDOW_BYTES = RING_BYTES - 4 * MESSAGE_BYTES
# Each message counts as this much more, so that fewer are unacknowledged than ZeroMQ's high-water
# mark, above which it drops them. Lifting that mark crashes a socket that a subscriber has left.
_MESSAGE_OVERHEAD_BYTES = _WINDOW_BYTES // 400
# An acknowledgement can get lost with a connection, so the wait for one has an end.
_ACKNOWLEDGE_TIMEOUT_SECS = 15

# A token bucket limits how many flushes send at once. The text of the others leaves in batches.
_FLUSH_BURST = 8
_FLUSHES_PER_SECOND = 20

# Throttling for a gateway, which by default drops what passes 1,000 messages a second.
_THROTTLED_MESSAGE_SECS = 1 / 500
_THROTTLED_ENVELOPE_BYTES = 1024
_THROTTLED_BURST_SECS = 0.5
_MIN_MESSAGE_BYTES = 1024

_RING_COUNT = struct.Struct("<Q")


class OutputPublisher:
    """Batches printed text, and sends it and all other output under flow control.

    Any thread may call it. Each message carries `OutputMarks`.
    """

    def __init__(
        self, send: Callable[..., Any], socket: Any, crash_log: str | None, bytes_per_second: int
    ) -> None:
        """`send` is ipykernel's own `session.send`, and `socket` is its IOPub socket."""
        self.lock = threading.RLock()
        """Held while output is added or sent."""
        self.has_pending = threading.Event()
        """Set when text is written. The thread that sends batches clears it."""
        self.sequence = 0
        """The number of the last message sent."""
        self._send = send
        self._socket = socket
        self._ring = _Ring(os.path.join(crash_log, "ring")) if crash_log else None

        self._pending: dict[str, list[bytes]] = {}  # by stream
        self._pending_bytes = 0
        self._pending_parent: Header = {}
        self._written = dict.fromkeys(STREAMS, 0)

        self._sent = 0
        self._acknowledged = 0
        self._window_changed = threading.Condition()

        self._flush_tokens = float(_FLUSH_BURST)
        self._flush_tokens_at = time.monotonic()

        self._bytes_per_second = bytes_per_second
        self._throttled_until = 0.0
        self._message_bytes = MESSAGE_BYTES
        if half_the_limit := bytes_per_second // 2:
            # Throttling cannot help a message that passes a gateway's limit by itself.
            self._message_bytes = min(MESSAGE_BYTES, max(_MIN_MESSAGE_BYTES, half_the_limit))

    def write(self, name: str, data: bytes, parent: Header) -> None:
        """Add to the pending text of the stream `name`."""
        limit = self._message_bytes
        if len(data) > limit:
            for start in range(0, len(data), limit):
                self.write(name, data[start : start + limit], parent)
            return
        with self.lock:
            if parent is not self._pending_parent or self._pending_bytes >= limit:
                self.drain()
                self._pending_parent = parent
            if not self.has_pending.is_set():
                self.has_pending.set()
            self._pending.setdefault(name, []).append(data)
            self._pending_bytes += len(data)
            offset = self._written[name]
            self._written[name] = offset + len(data)
            if self._ring:
                self._ring.write(name, offset, data)

    def flush(self) -> None:
        """Send the pending text, unless flushes are coming fast or the window is nearly full."""
        now = time.monotonic()
        earned = (now - self._flush_tokens_at) * _FLUSHES_PER_SECOND
        tokens = min(_FLUSH_BURST, self._flush_tokens + earned)
        # It must never wait, because the thread that takes acknowledgements flushes too.
        if tokens >= 1 and self._pending and self.lock.acquire(blocking=False):
            try:
                if self._sent - self._acknowledged < _WINDOW_BYTES - 2 * MESSAGE_BYTES:
                    self._flush_tokens = tokens - 1
                    self._flush_tokens_at = now
                    self.drain()
            finally:
                self.lock.release()

    def drain(self, final: bool = False) -> None:
        """Send the pending text. Unless `final`, the start of a character waits for its end."""
        with self.lock:
            for name in list(self._pending):
                data = b"".join(self._pending.get(name, ()))
                text, decoded = codecs.utf_8_decode(data, "replace", final)
                self._wait_until_allowed(text)
                rest = data[decoded:]
                written = self._written[name] - len(rest)
                self._pending.pop(name, None)
                if rest:
                    self._pending[name] = [rest]
                if text:
                    content = {"name": name, "text": text}
                    marks = self._next_marks(len(data), written)
                    self._send_marked("stream", content, self._pending_parent, marks)
            self._pending_bytes = 0

    def publish(
        self, message_type: str, content: dict[str, Any], parent: Header, size: int
    ) -> None:
        """Send an output of about `size` bytes, after the pending text."""
        with self.lock:
            self.drain()
            self._wait_until_allowed()
            self._send_marked(message_type, content, parent, self._next_marks(size))

    @contextlib.contextmanager
    def reserve(self) -> Iterator[OutputMarks]:
        """For a message that the caller sends within the block, with the marks that it yields."""
        with self.lock:
            self._wait_until_allowed()
            yield self._next_marks(0)

    def acknowledge(self, content: Acknowledge) -> None:
        with self._window_changed:
            self._acknowledged = max(self._acknowledged, content["sent"])
            self._window_changed.notify_all()

    def _send_marked(
        self, message_type: str, content: dict[str, Any], parent: Header, marks: OutputMarks
    ) -> None:
        topic = message_type.encode()
        self._send(self._socket, message_type, content, parent, topic, metadata={KEY: marks})

    def _next_marks(self, size: int, written: int | None = None) -> OutputMarks:
        self._sent += size + _MESSAGE_OVERHEAD_BYTES
        self.sequence += 1
        return {"sent": self._sent, "sequence": self.sequence, "written": written}

    def _wait_until_allowed(self, text: str = "") -> None:
        """Until the throttle and the window allow another message, with this printed text."""
        if self._bytes_per_second:
            self._throttle(text)
        with self._window_changed:
            if not self._window_changed.wait_for(self._window_is_open, _ACKNOWLEDGE_TIMEOUT_SECS):
                self._acknowledged = self._sent

    def _window_is_open(self) -> bool:
        return self._sent - self._acknowledged < _WINDOW_BYTES

    def _throttle(self, text: str) -> None:
        """A gateway counts messages, and the bytes of printed text as JSON."""
        now = time.monotonic()
        size = len(json.dumps(text, ensure_ascii=False).encode()) + _THROTTLED_ENVELOPE_BYTES
        secs = max(size / self._bytes_per_second, _THROTTLED_MESSAGE_SECS)
        self._throttled_until = max(self._throttled_until, now - _THROTTLED_BURST_SECS) + secs
        time.sleep(max(0, self._throttled_until - now))


class _Ring:
    """The crash log's copy of the latest text of each stream. `protocol.py` has its layout."""

    def __init__(self, path: str) -> None:
        with open(path, "r+b") as file:
            self._map = mmap.mmap(file.fileno(), 0)

    def write(self, name: str, offset: int, data: bytes) -> None:
        """`offset` is how many bytes the stream had before these."""
        slot = 0 if name == "stdout" else RING_SLOT
        start = slot + RING_COUNT_BYTES
        position = offset % RING_BYTES
        first = data[: RING_BYTES - position]
        wrapped = data[RING_BYTES - position :]
        self._map[start + position : start + position + len(first)] = first
        if wrapped:
            self._map[start : start + len(wrapped)] = wrapped
        _RING_COUNT.pack_into(self._map, slot, offset + len(data))
