"""Sends the parts of a checkpoint to the server. `protocol.py` describes the frames."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from .protocol import BLOCK_BYTES, CLOSE_PART, FRAME, OPEN_PART, PART_DATA, START_AGAIN, PartHeader


class TooLarge(BaseException):
    """The variables are over the checkpoint's limit. No `except Exception` may hide that."""


class PartSender:
    """Numbers the parts of one checkpoint, and counts their bytes against its limit.

    Without `send` it only counts, which shows what a variable would take.
    """

    def __init__(self, send: Callable[[bytes, Any], None] | None, max_bytes: int) -> None:
        self.label = ""
        """The variable that is being pickled. The server compares its parts with its last ones."""
        self.size = 0
        self._send = send
        self._max_bytes = max_bytes
        self._part_count = 0
        self._counts_by_label: dict[str, int] = {}
        self._by_address: dict[tuple[int, int], tuple[int, memoryview]] = {}

    @property
    def only_counts(self) -> bool:
        return self._send is None

    def send_buffer(self, data: bytes | memoryview, address: int | None = None) -> int:
        """Returns the part's number. Memory with a known address is sent only once."""
        view = memoryview(data)
        if address is not None and (address, len(view)) in self._by_address:
            return self._by_address[address, len(view)][0]
        self.count(len(view))
        number = self.next_number()
        if not self.only_counts:
            self.open(number, self.next_label(), len(view))
            for start in range(0, len(view), BLOCK_BYTES):
                self.frame(PART_DATA, number, view[start : start + BLOCK_BYTES])
            self.frame(CLOSE_PART, number, b"")
        if address is not None:  # holding the view keeps anything else from taking the address
            self._by_address[address, len(view)] = (number, view)
        return number

    def start_again(self) -> None:
        """Forget what was sent. The server drops every part that came before the next."""
        self.size = 0
        self._counts_by_label.clear()
        self._by_address.clear()
        self.frame(START_AGAIN, 0, b"")

    def count(self, size: int) -> None:
        self.size += size
        if self.size > self._max_bytes:
            raise TooLarge

    def next_number(self) -> int:
        self._part_count += 1
        return self._part_count

    def next_label(self) -> str:
        count = self._counts_by_label[self.label] = self._counts_by_label.get(self.label, 0) + 1
        return f"{self.label[:100]} {count}"

    def open(self, number: int, label: str, size: int | None) -> None:
        self.frame(OPEN_PART, number, json.dumps(PartHeader(label=label, size=size)).encode())

    def frame(self, kind: int, number: int, data: Any) -> None:
        if self._send:
            self._send(FRAME.pack(kind, number, len(data)), data)


class StreamPart:
    """A part whose size is not known until it is closed. A pickler writes to it."""

    def __init__(self, sender: PartSender, label: str) -> None:
        self.number = sender.next_number()
        self._sender = sender
        self._label = label[:100]
        self._pending = bytearray()
        self._is_open = False

    def write(self, data: memoryview) -> None:
        self._sender.count(len(data))
        while len(self._pending) + len(data) > BLOCK_BYTES:
            room = BLOCK_BYTES - len(self._pending)
            self._pending += data[:room]
            data = data[room:]
            self._flush(size=None)
        self._pending += data

    def close(self) -> None:
        self._flush(size=len(self._pending))
        self._sender.frame(CLOSE_PART, self.number, b"")

    def _flush(self, size: int | None) -> None:
        if not self._is_open:
            self._sender.open(self.number, self._label, size)
            self._is_open = True
        self._sender.frame(PART_DATA, self.number, self._pending)
        self._pending = bytearray()
