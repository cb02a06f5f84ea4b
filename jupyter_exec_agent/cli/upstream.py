"""The stdio bridge's HTTP connections to one Jupyter server.

They are the standard library's, as importing httpx2 would double the bridge's start. Only a proxy
needs that.
"""

import contextlib
import functools
import http.client
import json
import select
import socket
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol
from urllib.parse import quote, urlsplit

from ..address import Address, auth_headers
from ..errors import ServerUnreachable

_CONNECT_TIMEOUT_SECS = 10
_QUICK_TIMEOUT_SECS = 30
_NETWORK_ERRORS = (OSError, http.client.HTTPException)

Headers = Mapping[str, str]


class Reply(Protocol):
    """An HTTP response. Iterating over it gives the lines of its body as they arrive."""

    status: int

    @property
    def getheader(self) -> Callable[[str, str], Any]: ...

    @property
    def read(self) -> Callable[[], bytes]: ...

    def __iter__(self) -> Iterator[bytes]: ...


class Hangup:
    """Lets another thread end a request by closing its connection."""

    def __init__(self) -> None:
        self.is_requested = False
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def request(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self.is_requested = True
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def applying_to(self, connected: socket.socket) -> Iterator[None]:
        with self._lock:
            if self.is_requested:
                raise ConnectionAbortedError
            self._socket = connected
        try:
            yield
        finally:
            with self._lock:
                self._socket = None


class Upstream:
    """Keeps connections open between requests. Its methods block, and any thread may call them."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.url = address.url
        self.is_closed = False
        self._parts = urlsplit(address.url)
        self._may_have_proxy = address.may_use_proxy and _has_proxy_settings()
        self._idle: list[http.client.HTTPConnection] = []
        self._lock = threading.Lock()

    def has_open_connection(self) -> bool:
        """If it has, the server that answered last is still running."""
        with self._lock:
            while self._idle and _is_closed(self._idle[-1]):
                self._idle.pop().close()
            return bool(self._idle)

    def call(
        self, method: str, path: str, body: object = None, timeout_secs: float = _QUICK_TIMEOUT_SECS
    ) -> Any:
        """A quick call of the REST API, with the token that the bridge was given."""
        encoded = b"" if body is None else json.dumps(body).encode()
        headers = auth_headers(self.address.token)
        with self.request(method, f"v1{path}", encoded, headers, timeout_secs, Hangup()) as reply:
            content = reply.read()
        if reply.status < http.HTTPStatus.MULTIPLE_CHOICES:
            with contextlib.suppress(ValueError):
                return json.loads(content or "null")
        raise self.address.error_for(reply.status, content)

    @contextlib.contextmanager
    def request(
        self,
        method: str,
        path: str,
        body: bytes,
        headers: Headers,
        timeout_secs: float,
        hangup: Hangup,
    ) -> Iterator[Reply]:
        """Raises `ServerUnreachable`, also for a failure to read the reply in the block."""
        send = self._request_by_proxy if self._may_have_proxy else self._request_directly
        path = f"exec-agent/{path}"
        headers = {**headers, "Content-Type": "application/json"}
        try:
            yield from send(method, path, body, headers, timeout_secs, hangup)
        except ConnectionRefusedError as error:
            raise ServerUnreachable(
                f"The Jupyter at {self.url} did not answer, so nothing was done: {error}.",
                "Ask the user to check that it is running, and call again.",
            ) from None
        except _NETWORK_ERRORS:
            raise connection_broke() from None

    def close(self) -> None:
        with self._lock:
            self.is_closed = True
            while self._idle:
                self._idle.pop().close()

    def _request_by_proxy(
        self, method: str, path: str, body: bytes, headers: Headers, secs: float, hangup: Hangup
    ) -> Iterator[Reply]:
        from .proxied import request_by_proxy  # it imports httpx2, which is slow

        with contextlib.ExitStack() as stack:

            def on_connected(connected: socket.socket) -> None:
                own = stack.enter_context(connected.dup())  # TLS takes the original over
                stack.enter_context(hangup.applying_to(own))

            yield stack.enter_context(
                request_by_proxy(self.address, method, path, body, headers, secs, on_connected)
            )

    def _request_directly(
        self, method: str, path: str, body: bytes, headers: Headers, secs: float, hangup: Hangup
    ) -> Iterator[Reply]:
        target = quote(self._parts.path, safe="/%@:+,=") + path
        connection = self._take_idle() or self._connect()
        is_reusable = False
        try:
            connection.sock.settimeout(secs)
            with hangup.applying_to(connection.sock):
                connection.request(method, target, body, headers)
                with connection.getresponse() as reply:
                    yield reply
                    is_reusable = reply.isclosed() and not reply.will_close
        finally:
            with self._lock:
                if is_reusable and not self.is_closed:
                    self._idle.append(connection)
                else:
                    connection.close()

    def _take_idle(self) -> http.client.HTTPConnection | None:
        with self._lock:
            while self._idle:
                connection = self._idle.pop()
                if not _is_closed(connection):
                    return connection
                connection.close()
        return None

    def _connect(self) -> http.client.HTTPConnection:
        host = self._parts.netloc.rpartition("@")[2]
        try:
            connection = http.client.HTTPConnection(host, timeout=_CONNECT_TIMEOUT_SECS)
            if self._parts.scheme == "https":
                connection = http.client.HTTPSConnection(
                    host, timeout=_CONNECT_TIMEOUT_SECS, context=self._tls_context
                )
            connection.connect()
        except (*_NETWORK_ERRORS, UnicodeError) as error:
            raise ConnectionRefusedError(str(error)) from None
        return connection

    @functools.cached_property
    def _tls_context(self) -> ssl.SSLContext:
        return self.address.tls_context()


def connection_broke() -> ServerUnreachable:
    return ServerUnreachable(
        "The connection to Jupyter broke during this call, which may or may not have been "
        "carried out.",
        "List the sessions before you repeat it.",
    )


def _is_closed(idle: http.client.HTTPConnection) -> bool:
    """Between requests, there is nothing to read but the connection's end."""
    return bool(select.select([idle.sock], [], [], 0)[0])


def _has_proxy_settings() -> bool:
    import urllib.request  # slow, and a server on this machine needs no proxy

    return bool(urllib.request.getproxies())
