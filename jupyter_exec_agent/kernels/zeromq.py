"""A connection to a kernel's ZeroMQ sockets."""

import asyncio
import functools
import hmac
import json
import time
import uuid
from collections.abc import Callable
from typing import Any

import zmq
from jupyter_client.manager import KernelManager
from jupyter_client.session import DELIM, Session

from . import compat
from .connection import Channel, Message
from .read_queue import ReadQueue

_SOCKET_TYPES: dict[Channel, int] = {"shell": zmq.DEALER, "control": zmq.DEALER, "iopub": zmq.SUB}
_POLL_SLICE_SECS = 1
_RECONNECT_INTERVAL_MS = 10
# Arithmetic on the enums is slow, which is also why pyzmq's methods for many frames are not used.
_READABLE = int(zmq.POLLIN)
_NO_WAIT = int(zmq.NOBLOCK)
_MORE_FOLLOWS = int(zmq.SNDMORE)


class ZmqConnection:
    """A `KernelConnection` that reads the kernel's sockets on the event loop, with no thread."""

    def __init__(self, manager: KernelManager, on_message: Callable[[Message], None]) -> None:
        # An identity of our own: a console that shared ours would take over our replies.
        self.client_id = uuid.uuid4().hex
        self._session = Session(
            key=manager.session.key,
            signature_scheme=manager.session.signature_scheme,
            session=self.client_id,
        )
        self._on_message = on_message
        self._loop = asyncio.get_running_loop()
        self._sockets: dict[Channel, zmq.Socket[bytes]] = {}
        self._manager = manager
        self._is_awaiting_reply = False
        self._wakeup_socket: zmq.Socket[bytes] | None = None
        self._queue = ReadQueue.of_running_loop()
        self._readers = {name: functools.partial(self._read, name) for name in _SOCKET_TYPES}
        for channel, reader in self._readers.items():
            socket = self._connect(channel)
            self._sockets[channel] = socket
            self._loop.add_reader(socket.fileno(), self._queue.read_now, reader)
            self._queue.add(reader)

    def send(
        self,
        channel: Channel,
        kind: str,
        message_id: str,
        content: dict[str, Any],
        metadata: dict[str, Any],
    ) -> None:
        if channel not in self._sockets:  # the connection is closed
            return
        if channel == "shell":
            if self._is_awaiting_reply and kind == "kernel_info_request":
                self._wake_kernel()
            self._is_awaiting_reply = True
        header = {**self._session.msg_header(kind), "msg_id": message_id}
        message = self._session.msg(kind, content, header=header, metadata=metadata)
        *frames, last = self._session.serialize(message)
        try:
            for frame in frames:
                self._sockets[channel].send(frame, _NO_WAIT | _MORE_FOLLOWS)
            self._sockets[channel].send(last, _NO_WAIT)
        except zmq.Again:  # the send queue is full, because the kernel does not read
            return
        # The socket's descriptor is edge-triggered, and a send can consume a pending event.
        self._queue.add(self._readers[channel])

    def poll(self) -> None:
        for channel in _SOCKET_TYPES:
            if self._read(channel, _POLL_SLICE_SECS):
                self._queue.add(self._readers[channel])

    def close(self) -> None:
        for socket in self._sockets.values():
            self._loop.remove_reader(socket.fileno())
            socket.close()
        self._sockets = {}
        if self._wakeup_socket is not None:
            self._wakeup_socket.close()

    def _connect(self, channel: Channel) -> zmq.Socket[bytes]:
        manager = self._manager
        socket_type = _SOCKET_TYPES[channel]
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(socket_type)
        # No high-water mark, since ZeroMQ drops output above it. The kernel limits the flow.
        socket.rcvhwm = 0
        socket.linger = 0
        socket.reconnect_ivl = _RECONNECT_INTERVAL_MS
        if socket_type == zmq.SUB:
            socket.subscribe(b"")
        if keys := compat.curve_keys(manager):  # both ends use the same pair
            public_key, secret_key = keys
            socket.curve_publickey = public_key
            socket.curve_serverkey = public_key
            socket.curve_secretkey = secret_key
        separator = ":" if manager.transport == "tcp" else "-"
        port = getattr(manager, f"{channel}_port")
        socket.connect(f"{manager.transport}://{manager.ip}{separator}{port}")
        return socket

    def _wake_kernel(self) -> None:
        """Make the kernel look at its shell socket again.

        ipykernel 7.1 misses a request that arrives while it sends a reply. ZeroMQ then signals no
        later message on that connection either, but it does signal a new connection.
        """
        if self._wakeup_socket is not None:
            self._wakeup_socket.close()
        self._wakeup_socket = self._connect("shell")

    def _read(self, channel: Channel, secs: float) -> bool:
        """Returns whether the time ran out before the messages did."""
        deadline = time.monotonic() + secs
        while socket := self._sockets.get(channel):
            if not int(socket.getsockopt(zmq.EVENTS)) & _READABLE:
                break
            if message := self._parse(channel, _receive_frames(socket)):
                if channel == "shell":
                    self._is_awaiting_reply = False
                self._on_message(message)
            if time.monotonic() > deadline:
                return True
        return False

    def _parse(self, channel: Channel, frames: list[bytes]) -> Message | None:
        """None for a message that is malformed or wrongly signed. Binary buffers are ignored."""
        try:
            signature, *rest = frames[frames.index(DELIM) + 1 :]
            parts = rest[:4]  # header, parent header, metadata and content
            if not hmac.compare_digest(signature, self._session.sign(parts)):
                return None
            decoded = [json.loads(part.decode(errors="replace")) for part in parts]
            return Message.of(channel, *decoded)
        except (ValueError, KeyError, TypeError, RecursionError):
            return None


def _receive_frames(socket: zmq.Socket[bytes]) -> list[bytes]:
    frames = [socket.recv(_NO_WAIT, copy=False)]
    while frames[-1].more:
        frames.append(socket.recv(_NO_WAIT, copy=False))
    return [frame.bytes for frame in frames]
