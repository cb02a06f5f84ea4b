"""Jupyter Server's own API: a kernel by REST, and its messages over a WebSocket."""

import json
import socket
import uuid
from collections.abc import Iterator

import websocket

from ..connection import TIMEOUT_SECS
from ..server import Server
from .base import ServerSystem, Session
from .messages import Message, answer_to, execute_request


class WebSocketApi(ServerSystem):
    """A Jupyter server without extensions."""

    name = "Jupyter Server (WebSocket)"
    peer = "jupyter-server"

    def open(self) -> Session:
        return _Channels(self.server)


class _Channels(Session):
    def __init__(self, server: Server) -> None:
        self._http = server.connect()
        self._id = uuid.uuid4().hex
        self._kernel = f"/api/kernels/{self._http.call('POST', '/api/kernels', {})['id']}"
        self._socket = websocket.create_connection(
            f"ws://127.0.0.1:{server.port}{self._kernel}/channels?session_id={self._id}",
            header={"Authorization": f"token {server.token}"},
            timeout=TIMEOUT_SECS,
            http_no_proxy=["127.0.0.1"],
            skip_utf8_validation=True,  # it is done in Python, a byte at a time
        )

    def run(self, code: str) -> str:
        header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "session": self._id}
        request = {
            "channel": "shell",
            "header": header | {"username": "", "version": "5.3"},
            "parent_header": {},
            "metadata": {},
            "content": execute_request(code),
        }
        self._socket.send(json.dumps(request))
        return answer_to(request, self._messages())

    def close(self) -> None:
        self._socket.close()
        self._http.send("DELETE", self._kernel)
        self._http.close()

    def _messages(self) -> Iterator[Message]:
        while True:
            # The server holds a message back until the last is acknowledged, which Linux delays
            # by 40 ms. That wait is not the server's work, and would favour us.
            if hasattr(socket, "TCP_QUICKACK") and self._socket.sock:
                self._socket.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            yield json.loads(self._socket.recv())
