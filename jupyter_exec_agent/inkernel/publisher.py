"""The one way out for output: in order, in messages of bounded size, at the server's pace."""

from __future__ import annotations

import codecs
import contextlib
import json
import mmap
import os
import struct
import threading
import time
from collections.abc import Iterator
from typing import Any

from . import KEY, RING_BYTES, RING_SLOT, STREAMS
from .parents import Header

MESSAGE_BYTES = 256 * 1024
# No more than this is on its way to the server, which bounds the server's memory.
WINDOW_BYTES = RING_BYTES - 4 * MESSAGE_BYTES
# Each message counts as so much more, which keeps fewer on their way than ZeroMQ queues before
# it drops. Lifting that limit is no way out: on a socket that a subscriber has left, it crashes.
_MESSAGE_WEIGHT = WINDOW_BYTES // 400
# So many flushes leave at once, and the allowance comes back at so many a second.
BURST, RATE = 8, 20
# A gateway drops what passes 1,000 messages a second, unless it is told otherwise.
_PACED_MESSAGE_SECS = 1 / 500
_COUNT = struct.Struct("<Q")


class OutputPublisher:
    def __init__(self, kernel: Any, crash_log: str | None, bytes_per_second: int) -> None:
        self.lock = threading.RLock()
        self.on_pending = threading.Event()
        self._send = kernel.session.send
        self._socket = kernel.iopub_socket
        self._pace, self._paced_until = bytes_per_second, 0.0
        # No pace helps a message that passes a gateway's limit by itself.
        self._message_bytes = min(MESSAGE_BYTES, max(1024, bytes_per_second // 2 or MESSAGE_BYTES))
        self._pending: dict[str, list[bytes]] = {}
        self._pending_bytes = 0
        self._parent: Header = {}
        self._written = dict.fromkeys(STREAMS, 0)
        self._sent = self._acknowledged = self._sequence = 0
        self._room = threading.Condition()
        self._allowance, self._allowance_at = float(BURST), time.monotonic()
        self._ring = None
        if crash_log:
            with open(os.path.join(crash_log, "ring"), "r+b") as file:
                self._ring = mmap.mmap(file.fileno(), 0)

    def write(self, name: str, data: bytes, parent: Header) -> None:
        most = self._message_bytes
        if len(data) > most:
            for start in range(0, len(data), most):
                self.write(name, data[start : start + most], parent)
            return
        with self.lock:
            if parent is not self._parent or self._pending_bytes >= most:
                self.drain()
                self._parent = parent
            if not self.on_pending.is_set():
                self.on_pending.set()
            self._pending.setdefault(name, []).append(data)
            self._pending_bytes += len(data)
            self._mirror(name, data)

    def flush(self) -> None:
        """Send now if that has been rare. In a loop of flushes, text leaves in batches."""
        now = time.monotonic()
        allowance = min(BURST, self._allowance + (now - self._allowance_at) * RATE)
        # It never waits, because the thread that takes acknowledgements flushes too.
        if allowance >= 1 and self._pending and self.lock.acquire(blocking=False):
            try:
                if self._sent - self._acknowledged < WINDOW_BYTES - 2 * MESSAGE_BYTES:
                    self._allowance, self._allowance_at = allowance - 1, now
                    self.drain()
            finally:
                self.lock.release()

    def drain(self, final: bool = False) -> None:
        """Unless `final`, the start of a character waits for its other bytes."""
        with self.lock:
            for name in list(self._pending):
                data = b"".join(self._pending.get(name, ()))
                text, used = codecs.utf_8_decode(data, "replace", final)
                self._wait_for_room(text)
                rest = data[used:]
                written = self._written[name] - len(rest)
                self._pending.pop(name, None)
                if rest:
                    self._pending[name] = [rest]
                if text:
                    content = {"name": name, "text": text}
                    self._publish("stream", content, self._parent, len(data), written)
            self._pending_bytes = 0

    def publish(self, kind: str, content: dict[str, Any], parent: Header, size: int) -> None:
        with self.lock:
            self.drain()
            self._wait_for_room("")
            self._publish(kind, content, parent, size, None)

    @contextlib.contextmanager
    def turn(self) -> Iterator[dict[str, Any]]:
        """For a message that another sends: waits for room, and gives metadata for it."""
        with self.lock:
            self._wait_for_room("")
            yield self._marks(0, None)

    def acknowledge(self, sent: int) -> None:
        with self._room:
            self._acknowledged = max(self._acknowledged, sent)
            self._room.notify_all()

    @property
    def sequence(self) -> int:
        return self._sequence

    def _publish(
        self, kind: str, content: dict[str, Any], parent: Header, size: int, written: int | None
    ) -> None:
        marks = self._marks(size, written)
        self._send(self._socket, kind, content, parent, kind.encode(), metadata=marks)

    def _marks(self, size: int, written: int | None) -> dict[str, Any]:
        self._sent += size + _MESSAGE_WEIGHT
        self._sequence += 1
        return {KEY: {"sent": self._sent, "sequence": self._sequence, "written": written}}

    def _wait_for_room(self, text: str) -> None:
        if self._pace:  # a gateway counts messages, and the bytes of printed text as JSON
            now, size = time.monotonic(), len(json.dumps(text, ensure_ascii=False).encode()) + 1024
            cost = max(size / self._pace, _PACED_MESSAGE_SECS)
            self._paced_until = max(self._paced_until, now - 0.5) + cost
            time.sleep(max(0, self._paced_until - now))
        with self._room:
            # An acknowledgement can get lost with a connection, so the wait has an end.
            if not self._room.wait_for(lambda: self._sent - self._acknowledged < WINDOW_BYTES, 15):
                self._acknowledged = self._sent

    def _mirror(self, name: str, data: bytes) -> None:
        at = self._written[name] % RING_BYTES
        self._written[name] += len(data)
        ring = self._ring
        if ring is None:
            return
        slot = 0 if name == "stdout" else RING_SLOT
        first, wrapped = data[: RING_BYTES - at], data[RING_BYTES - at :]
        ring[slot + 8 + at : slot + 8 + at + len(first)] = first
        if wrapped:
            ring[slot + 8 : slot + 8 + len(wrapped)] = wrapped
        _COUNT.pack_into(ring, slot, self._written[name])
