"""A connection to a kernel on a gateway."""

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

_PING_INTERVAL_SECS = 20
_MIN_BACKOFF_SECS = 0.05
_MAX_BACKOFF_SECS = 2
_MAX_QUEUED_MESSAGES = 1000
# The kernel bounds its displays. A message over this size would break the connection.
_MAX_MESSAGE_BYTES = 2**30


class WebSocketConnection:
    """A `KernelConnection` that reconnects whenever it breaks, and queues what is sent meanwhile.

    It takes the place of Jupyter's own gateway client, which spins while it waits.
    """

    def __init__(
        self,
        kernel_id: str,
        on_message: Callable[[Message], None],
        on_reconnect: Callable[[], None],
    ) -> None:
        """`on_reconnect` is called when a broken connection has been made again."""
        self.client_id = uuid.uuid4().hex
        self.problem = ""
        """Why there is no connection, after an attempt has failed."""
        self._session = Session(session=self.client_id)
        self._kernel_id = kernel_id
        self._on_message = on_message
        self._on_reconnect = on_reconnect
        self._socket: WebSocketClientConnection | None = None
        self._send_queue: deque[str] = deque(maxlen=_MAX_QUEUED_MESSAGES)
        self._connection_task = asyncio.create_task(self._stay_connected())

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
        self._send_queue.append(json.dumps({**message, "channel": channel}, default=json_default))
        self._flush()

    def poll(self) -> None:
        """There is nothing to do: each message is delivered as soon as it is complete."""

    def close(self) -> None:
        self._connection_task.cancel()

    def _flush(self) -> None:
        with contextlib.suppress(WebSocketError):  # the rest waits for the next connection
            while self._socket and self._send_queue:
                written = self._socket.write_message(self._send_queue[0])
                written.add_done_callback(_ignore_failure)
                self._send_queue.popleft()

    async def _stay_connected(self) -> None:
        backoff_secs = _MIN_BACKOFF_SECS
        was_connected = False
        while True:
            try:
                socket = await self._connect()
            except (OSError, HTTPClientError, WebSocketError) as error:
                self.problem = str(error)
                backoff_secs = min(2 * backoff_secs, _MAX_BACKOFF_SECS)
            else:
                self._socket = socket
                self.problem = ""
                backoff_secs = _MIN_BACKOFF_SECS
                try:
                    self._flush()
                    if was_connected:
                        self._on_reconnect()
                    was_connected = True
                    while (data := await socket.read_message()) is not None:
                        if message := _parse(data):
                            self._on_message(message)
                finally:
                    self._socket = None
                    socket.close()
            await asyncio.sleep(backoff_secs)

    async def _connect(self) -> WebSocketClientConnection:
        gateway = GatewayClient.instance()
        path = (gateway.kernels_endpoint, url_escape(self._kernel_id), "channels")
        # With the same id, the gateway sends what it has held back since the last connection.
        url = f"{url_path_join(gateway.ws_url or '', *path)}?session_id={self.client_id}"
        return await websocket_connect(
            HTTPRequest(url, **gateway.load_connection_args()),
            ping_interval=_PING_INTERVAL_SECS,
            max_message_size=_MAX_MESSAGE_BYTES,
        )


def _ignore_failure(write: asyncio.Future[None]) -> None:
    """Keep asyncio from logging a failed write. The reader notices the broken connection."""
    if not write.cancelled():
        write.exception()


def _parse(data: str | bytes) -> Message | None:
    """None for a message that is malformed."""
    try:
        fields = json.loads(data) if isinstance(data, str) else deserialize_binary_message(data)
        return Message.of(
            fields["channel"],
            *(fields.get(part) for part in ("header", "parent_header", "metadata", "content")),
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
