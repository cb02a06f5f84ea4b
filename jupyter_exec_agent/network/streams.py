"""HTTP messages and raw bytes on a non-blocking socket."""

import asyncio
import contextlib
import socket
from collections.abc import Callable, Iterable

import h11

_BLOCK_BYTES = 2**16
_MAX_BUFFER_BYTES = 2**20


class HttpPeer:
    """One end of an HTTP exchange. h11 parses what arrives, and frames what is sent."""

    def __init__(self, sock: socket.socket, our_role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.socket = sock
        self._parser = h11.Connection(our_role)

    @property
    def unread(self) -> bytes:
        """What has arrived after the last event."""
        return self._parser.trailing_data[0]

    @property
    def awaits_continue(self) -> bool:
        return self._parser.they_are_waiting_for_100_continue

    async def receive(self) -> object:
        """The next of h11's events. Raises `h11.ProtocolError` or OSError."""
        while (event := self._parser.next_event()) is h11.NEED_DATA:
            self._parser.receive_data(await receive_block(self.socket))
        return event

    async def receive_response(self) -> h11.Response:
        """The head of the final response."""
        while isinstance(event := await self.receive(), h11.InformationalResponse):
            pass
        if not isinstance(event, h11.Response):
            raise ConnectionResetError("it closed the connection")
        return event

    async def send(self, event: h11.Event) -> None:
        await self.send_bytes(self._parser.send(event) or b"")

    async def send_bytes(self, data: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(self.socket, data)

    async def send_head(
        self, status: int, reason: bytes, headers: Iterable[tuple[bytes, bytes]] = ()
    ) -> None:
        """For a response whose body passes as raw bytes, and which h11 must not frame again."""
        lines = [b"HTTP/1.1 %d %s" % (status, reason), *map(b": ".join, headers), b"", b""]
        await self.send_bytes(b"\r\n".join(lines))


async def receive_block(sock: socket.socket) -> bytes:
    await asyncio.sleep(0)  # with data always ready, `sock_recv` would never let others run
    return await asyncio.get_running_loop().sock_recv(sock, _BLOCK_BYTES)


async def copy(source: socket.socket, target: socket.socket, on_data: Callable[[], None]) -> None:
    """Copy until the source ends, and pass that end on."""
    loop = asyncio.get_running_loop()
    buffer = memoryview(bytearray(_BLOCK_BYTES))
    while size := await loop.sock_recv_into(source, buffer):
        on_data()
        await loop.sock_sendall(target, buffer[:size])
        if size == len(buffer) < _MAX_BUFFER_BYTES:  # only a fast transfer gets a large buffer
            buffer = memoryview(bytearray(2 * size))
        await asyncio.sleep(0)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)
