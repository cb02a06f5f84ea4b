"""A link to a kernel's ZeroMQ sockets."""

import asyncio
import hmac
import json
import time
import uuid
from collections.abc import Callable
from typing import Any

import zmq
from jupyter_client.manager import KernelManager
from jupyter_client.session import DELIM, Session

from .connection import Channel, Message

_KINDS: dict[Channel, int] = {"shell": zmq.DEALER, "control": zmq.DEALER, "iopub": zmq.SUB}
_TURN_SECS = 0.02
_READABLE = int(zmq.POLLIN)  # arithmetic on the enum is slow


class ZmqConnection:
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
        self._awaits_reply = False
        self._wakeup_socket: zmq.Socket[bytes] | None = None
        for channel in _KINDS:
            socket = self._sockets[channel] = self._connect(channel)
            self._loop.add_reader(socket.fileno(), self._read, channel)
            self._loop.call_soon(self._read, channel)

    def send(
        self,
        channel: Channel,
        kind: str,
        message_id: str,
        content: dict[str, Any],
        metadata: dict[str, Any],
    ) -> None:
        if channel not in self._sockets:
            return
        if channel == "shell":
            if self._awaits_reply and kind == "kernel_info_request":
                self._wake_kernel()
            self._awaits_reply = True
        header = {**self._session.msg_header(kind), "msg_id": message_id}
        message = self._session.msg(kind, content, header=header, metadata=metadata)
        try:
            self._sockets[channel].send_multipart(self._session.serialize(message), zmq.NOBLOCK)
        except zmq.Again:  # a thousand are waiting for a kernel that does not read
            return
        # The socket signals edges only, and sending can swallow one.
        self._loop.call_soon(self._read, channel)

    def poll(self) -> None:
        for channel in _KINDS:
            self._read(channel, secs=1)

    def close(self) -> None:
        for socket in self._sockets.values():
            self._loop.remove_reader(socket.fileno())
            socket.close()
        self._sockets = {}
        if self._wakeup_socket is not None:
            self._wakeup_socket.close()

    def _connect(self, channel: Channel) -> zmq.Socket[bytes]:
        manager, kind = self._manager, _KINDS[channel]
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        # At its default mark, ZeroMQ drops output. The kernel bounds the flow instead.
        socket.rcvhwm = socket.linger = 0
        socket.reconnect_ivl = 10
        if kind == zmq.SUB:
            socket.subscribe(b"")
        # An older jupyter_client has no CurveZMQ encryption, and so no such attributes.
        if getattr(manager, "curve_publickey", None) and manager.curve_secretkey:
            socket.curve_publickey = socket.curve_serverkey = manager.curve_publickey
            socket.curve_secretkey = manager.curve_secretkey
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

    def _read(self, channel: Channel, secs: float = _TURN_SECS) -> None:
        until = time.monotonic() + secs
        while socket := self._sockets.get(channel):
            if not int(socket.getsockopt(zmq.EVENTS)) & _READABLE:
                return
            if time.monotonic() > until:  # others get their turn in a flood
                self._loop.call_soon(self._read, channel)
                return
            if message := self._parse(channel, socket.recv_multipart(zmq.NOBLOCK)):
                if channel == "shell":
                    self._awaits_reply = False
                self._on_message(message)

    def _parse(self, channel: Channel, frames: list[bytes]) -> Message | None:
        try:
            signature, *parts = frames[frames.index(DELIM) + 1 :][:5]
            if not hmac.compare_digest(signature, self._session.sign(parts)):
                return None
            return Message.of(channel, *(json.loads(p.decode(errors="replace")) for p in parts))
        except (ValueError, KeyError, TypeError, RecursionError):
            return None
