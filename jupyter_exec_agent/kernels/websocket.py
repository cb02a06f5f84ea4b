"""A link to a kernel on a gateway. It connects again whenever the connection breaks."""

import asyncio
import contextlib
import json
import uuid
from collections import deque
from collections.abc import Callable
from typing import Any

from jupyter_client.jsonutil import json_default
from jupyter_client.session import Session
from jupyter_server.gateway.gateway_client import GatewayClient
from jupyter_server.services.kernels.connection.base import deserialize_binary_message
from jupyter_server.utils import url_escape, url_path_join
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import WebSocketClientConnection, WebSocketError, websocket_connect

from .connection import Channel, Message

_PING_SECS, _LONGEST_PAUSE_SECS = 20, 2
# The kernel bounds its displays. A message over this size would break the connection.
_MAX_MESSAGE_BYTES = 2**30


class WebSocketConnection:
    def __init__(
        self, kernel_id: str, on_message: Callable[[Message], None], on_back: Callable[[], None]
    ) -> None:
        """`on_back` is called when a broken connection has been made again."""
        self.client_id = uuid.uuid4().hex
        self.problem = ""
        """Why there is no connection, after an attempt has failed."""
        self._session = Session(session=self.client_id)
        self._kernel_id, self._on_message, self._on_back = kernel_id, on_message, on_back
        self._socket: WebSocketClientConnection | None = None
        self._waiting: deque[str] = deque(maxlen=1000)
        self._keeper = asyncio.create_task(self._stay_connected())

    def send(
        self,
        channel: Channel,
        kind: str,
        message_id: str,
        content: dict[str, Any],
        metadata: dict[str, Any],
    ) -> None:
        header = {**self._session.msg_header(kind), "msg_id": message_id}
        message = self._session.msg(kind, content, header=header, metadata=metadata)
        self._waiting.append(json.dumps({**message, "channel": channel}, default=json_default))
        self._write()

    def poll(self) -> None:
        """Messages are handed over as soon as they are whole."""

    def close(self) -> None:
        self._keeper.cancel()

    def _write(self) -> None:
        with contextlib.suppress(WebSocketError):  # the rest waits for the next connection
            while self._socket and self._waiting:
                written = self._socket.write_message(self._waiting[0])
                written.add_done_callback(lambda done: done.cancelled() or done.exception())
                self._waiting.popleft()

    async def _stay_connected(self) -> None:
        pause, was_connected = 0.05, False
        while True:
            try:
                self._socket = socket = await self._connect()
            except (OSError, HTTPClientError, WebSocketError) as error:
                self.problem, pause = str(error), min(2 * pause, _LONGEST_PAUSE_SECS)
            else:
                try:
                    self.problem, pause = "", 0.05
                    self._write()
                    if was_connected:
                        self._on_back()
                    was_connected = True
                    while (data := await socket.read_message()) is not None:
                        if message := _parse(data):
                            self._on_message(message)
                finally:
                    self._socket = None
                    socket.close()
            await asyncio.sleep(pause)

    async def _connect(self) -> WebSocketClientConnection:
        gateway = GatewayClient.instance()
        path = (gateway.kernels_endpoint, url_escape(self._kernel_id), "channels")
        # With the same id, the gateway sends what it has held back since the last connection.
        url = f"{url_path_join(gateway.ws_url or '', *path)}?session_id={self.client_id}"
        return await websocket_connect(
            HTTPRequest(url, **gateway.load_connection_args()),
            ping_interval=_PING_SECS,
            max_message_size=_MAX_MESSAGE_BYTES,
        )


def _parse(data: str | bytes) -> Message | None:
    try:
        whole = json.loads(data) if isinstance(data, str) else deserialize_binary_message(data)
        return Message.of(
            whole["channel"],
            *(whole.get(part) for part in ("header", "parent_header", "metadata", "content")),
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
