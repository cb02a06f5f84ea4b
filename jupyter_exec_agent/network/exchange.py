"""One connection from confined code: its request, the decision, and the bytes that follow."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Awaitable, Iterable, Sequence
from typing import Literal, Protocol
from urllib.parse import urlsplit

import h11

from ..hosts import Target
from .dialer import Dialer, Route, open_tunnel
from .rules import HostRule, Refused, rules_for
from .streams import HttpPeer, copy, receive_block

_REQUEST_TIMEOUT_SECS = 30
_DRAIN_SECS = 1
# These concern only the connection that they come over.
_HOP_HEADERS = {b"connection", b"keep-alive", b"te", b"upgrade", b"proxy-connection"}
_OWN_REQUEST_HEADERS = {b"host", b"expect", b"proxy-authorization"}
_CLOSE = (b"Connection", b"close")


class NetworkOwner(Protocol):
    """The session that a kernel's connections belong to."""

    def rules(self) -> Sequence[HostRule]:
        """Its granted hosts, as they are now."""

    def on_traffic(self, target: Target) -> None:
        """Called before any data passes, and again for each block, so it must be quick."""

    def on_refused(self, refusal: Refused) -> None: ...

    def on_unreachable(self, target: Target, cause: str) -> None: ...

    def on_cut(self, target: Target) -> None:
        """On a Unix socket, code cannot tell a connection that was cut from one that ended."""


class Exchange:
    """Serves one connection. It leads to one target at most, so each request is checked."""

    def __init__(self, client: socket.socket, owner: NetworkOwner, dialer: Dialer) -> None:
        self._client = HttpPeer(client, h11.SERVER)
        self._owner = owner
        self._dialer = dialer
        self._rules: list[HostRule] = []
        self._target: Target | None = None

    @property
    def is_still_allowed(self) -> bool:
        """False once each grant that let it through has been revoked."""
        if not self._rules or self._target is None:
            return True
        remaining = [rule for rule in self._owner.rules() if rule.pattern.matches(self._target)]
        if any(rule.allows_private for rule in self._rules):
            return any(rule.allows_private for rule in remaining)
        return bool(remaining)

    def report_cut(self) -> None:
        if self._target:
            self._owner.on_cut(self._target)

    async def serve_proxy_request(self) -> None:
        """CONNECT opens a tunnel, `OPTIONS *` asks whether a host is granted, and any other
        request is passed on."""
        try:
            async with asyncio.timeout(_REQUEST_TIMEOUT_SECS):
                request = await self._client.receive()
            if not isinstance(request, h11.Request):
                return
            if request.method == b"CONNECT":
                await self._tunnel(Target.parse(request.target.decode()), announce=True)
            elif request.target == b"*":
                await self._answer_lookup(Target.parse(dict(request.headers)[b"host"].decode()))
            else:
                await self._forward(request)
        except (ValueError, KeyError, h11.RemoteProtocolError):
            await self._reply_with_error(400, "the request is not one for an HTTP proxy")
        except Refused as refusal:
            self._owner.on_refused(refusal)
            await self._reply_with_error(403, str(refusal))
        except _Unreachable as failure:
            await self._reply_with_error(failure.status, str(failure))

    async def serve_forwarded_port(self, target: Target) -> None:
        """For a program that knows of no proxy, and so can get no message."""
        try:
            await self._tunnel(target, announce=False)
        except Refused as refusal:
            self._owner.on_refused(refusal)
        except _Unreachable:
            pass

    async def _answer_lookup(self, target: Target) -> None:
        """Says whether a host is granted, and dials nothing. Port 0 stands for any port."""
        rules = self._owner.rules()
        if target.port or not any(rule.pattern.matches_host(target.host) for rule in rules):
            rules_for(target if target.port else target._replace(port=443), rules)
        await self._client.send_head(200, b"Granted", [(b"Content-Length", b"0"), _CLOSE])

    async def _tunnel(self, target: Target, *, announce: bool) -> None:
        route = await self._connect(target, "https")
        with route.socket:
            try:
                early = await open_tunnel(route, target)
            except (OSError, h11.ProtocolError) as error:
                raise self._unreachable(target, error) from None
            self._owner.on_traffic(target)
            if announce:
                await self._client.send_head(200, b"Connection established")
            await self._client.send_bytes(early)
            await asyncio.get_running_loop().sock_sendall(route.socket, self._client.unread)
            async with asyncio.TaskGroup() as directions:
                directions.create_task(self._copy(self._client.socket, route.socket, target))
                directions.create_task(self._copy(route.socket, self._client.socket, target))

    async def _forward(self, request: h11.Request) -> None:
        url = urlsplit(request.target.decode())
        if url.scheme != "http":
            raise ValueError("only http:// can be passed on")
        authority = url.netloc.rpartition("@")[2]
        target = Target.parse(authority, default_port=80)
        route = await self._connect(target, "http")
        with route.socket:
            self._owner.on_traffic(target)
            host = HttpPeer(route.socket, h11.CLIENT)
            path = (url.path or "/") + (f"?{url.query}" if url.query else "")
            try:
                await self._send_request(request, host, route, target, path)
                response = await self._receive_response(host)
            except (OSError, h11.ProtocolError) as error:
                raise self._unreachable(target, error) from None
            headers = [*_without(response.headers.raw_items(), _HOP_HEADERS), _CLOSE]
            if not {b"content-length", b"transfer-encoding"} & dict(response.headers).keys():
                await _first_to_end(
                    self._send_in_chunks(response, headers, host, target), self._client_left()
                )
                return
            await self._client.send_head(response.status_code, response.reason, headers)
            await self._client.send_bytes(host.unread)
            await _first_to_end(
                self._copy(route.socket, self._client.socket, target), self._client_left()
            )

    async def _send_request(
        self, request: h11.Request, host: HttpPeer, route: Route, target: Target, path: str
    ) -> None:
        """The checked target is named anew, so that the host or a proxy cannot read another."""
        authority = str(target).removesuffix(":80")
        headers = [
            (b"Host", authority.encode()),
            *_without(request.headers.raw_items(), _HOP_HEADERS | _OWN_REQUEST_HEADERS),
            _CLOSE,
        ]
        if route.upstream:
            path = f"http://{authority}{path}"
            headers += route.upstream.headers
        # With both a length and chunks, one request could hide another in its body.
        if any(name == b"transfer-encoding" for name, _ in request.headers):
            headers = _without(headers, {b"content-length"})
        await host.send(h11.Request(method=request.method, target=path, headers=headers))
        if self._client.awaits_continue:
            await self._client.send(h11.InformationalResponse(status_code=100, headers=[]))
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):  # it may have answered
            while isinstance(event := await self._client.receive(), h11.Data):
                self._owner.on_traffic(target)
                await host.send(h11.Data(event.data))
            await host.send(h11.EndOfMessage())

    async def _send_in_chunks(
        self, head: h11.Response, headers: list[tuple[bytes, bytes]], host: HttpPeer, target: Target
    ) -> None:
        """For a body that only the connection's end delimits, and that would look whole if cut."""
        await self._client.send(
            h11.Response(status_code=head.status_code, reason=head.reason, headers=headers)
        )
        while isinstance(event := await host.receive(), h11.Data):
            self._owner.on_traffic(target)
            await self._client.send(h11.Data(event.data))
        await self._client.send(h11.EndOfMessage())

    async def _receive_response(self, host: HttpPeer) -> h11.Response:
        """Gives up if the client leaves first, so that a silent host holds no connection."""
        response = asyncio.ensure_future(host.receive_response())
        await _first_to_end(response, self._client_left())
        if response.cancelled():
            raise asyncio.CancelledError
        return response.result()

    async def _client_left(self) -> None:
        """Whatever else it sends is dropped: this connection carries one request."""
        with contextlib.suppress(OSError):
            while await receive_block(self._client.socket):
                pass

    async def _connect(self, target: Target, scheme: Literal["http", "https"]) -> Route:
        self._target = target
        self._rules = rules_for(target, self._owner.rules())
        try:
            return await self._dialer.connect(target, self._rules, scheme)
        except OSError as error:
            raise self._unreachable(target, error) from None

    async def _copy(self, source: socket.socket, sink: socket.socket, target: Target) -> None:
        await copy(source, sink, lambda: self._owner.on_traffic(target))

    def _unreachable(self, target: Target, error: Exception) -> "_Unreachable":
        if isinstance(error, TimeoutError):
            status, cause = 504, "it did not answer in time"
        elif isinstance(error, OSError):
            status, cause = 502, os.strerror(error.errno) if error.errno else str(error)
        else:
            status, cause = 502, "the exchange was not valid HTTP"
        self._owner.on_unreachable(target, cause)
        return _Unreachable(status, f"{target} could not be reached: {cause}")

    async def _reply_with_error(self, status: int, cause: str) -> None:
        """The cause is in the status line, as that is all that clients show of a failed CONNECT."""
        text = f"sandbox proxy: {cause}".encode("ascii", "replace")
        length = (b"Content-Length", b"%d" % (len(text) + 1))
        await self._client.send_head(
            status, text, [(b"Content-Type", b"text/plain"), length, _CLOSE]
        )
        await self._client.send_bytes(text + b"\n")
        # Closing with unread data would reset the connection, and could lose the reply.
        self._client.socket.shutdown(socket.SHUT_WR)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._client_left(), _DRAIN_SECS)


class _Unreachable(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _without(
    headers: Iterable[tuple[bytes, bytes]], names: set[bytes]
) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.lower() not in names]


async def _first_to_end(*work: Awaitable[object]) -> None:
    """Cancels the others, and raises what the first one raised."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()
