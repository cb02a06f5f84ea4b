"""The stdio bridge's HTTP connections to one Jupyter server.

They are the standard library's, as importing the Python client would double the bridge's start.
"""

import base64
import contextlib
import functools
import http.client
import json
import select
import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import SplitResult, quote, unquote, urlsplit

from ..address import Address, auth_headers
from ..errors import ServerUnreachable

_CONNECT_TIMEOUT_SECS = 10
_QUICK_TIMEOUT_SECS = 30
_NETWORK_ERRORS = (OSError, http.client.HTTPException)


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
        self._proxy = _proxy_for(self._parts) if address.may_use_proxy else None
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
        headers: Mapping[str, str],
        timeout_secs: float,
        hangup: Hangup,
    ) -> Iterator[http.client.HTTPResponse]:
        """Raises `ServerUnreachable`, also for a failure to read the reply in the block."""
        target = f"{quote(self._parts.path, safe='/%@:+,=')}exec-agent/{path}"
        headers = {**headers, "Content-Type": "application/json"}
        if self._proxy and self._parts.scheme == "http":
            target = f"http://{self._parts.netloc}{target}"
            headers |= _proxy_headers(self._proxy)
        connection = self._take_idle() or self._connect()
        is_reusable = False
        try:
            connection.sock.settimeout(timeout_secs)
            with hangup.applying_to(connection.sock):
                connection.request(method, target, body, headers)
                with connection.getresponse() as reply:
                    yield reply
                    is_reusable = reply.isclosed() and not reply.will_close
        except _NETWORK_ERRORS:
            raise connection_broke() from None
        finally:
            with self._lock:
                if is_reusable and not self.is_closed:
                    self._idle.append(connection)
                else:
                    connection.close()

    def close(self) -> None:
        with self._lock:
            self.is_closed = True
            while self._idle:
                self._idle.pop().close()

    def _take_idle(self) -> http.client.HTTPConnection | None:
        with self._lock:
            while self._idle:
                connection = self._idle.pop()
                if not _is_closed(connection):
                    return connection
                connection.close()
        return None

    def _connect(self) -> http.client.HTTPConnection:
        server, proxy = self._parts, self._proxy
        host = (proxy or server).hostname or ""
        port = (proxy or server).port or _default_port(proxy or server)
        try:
            connection = http.client.HTTPConnection(host, port, _CONNECT_TIMEOUT_SECS)
            if server.scheme == "https":
                connection = http.client.HTTPSConnection(
                    host, port, timeout=_CONNECT_TIMEOUT_SECS, context=self._tls_context
                )
            if server.scheme == "https" and proxy:
                server_port = server.port or _default_port(server)
                connection.set_tunnel(server.hostname or "", server_port, _proxy_headers(proxy))
            connection.connect()
        except (*_NETWORK_ERRORS, UnicodeError) as error:
            raise ServerUnreachable(
                f"The Jupyter at {self.url} did not answer, so nothing was done: {error}.",
                "Ask the user to check that it is running, and call again.",
            ) from None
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


def _default_port(url: SplitResult) -> int:
    return http.client.HTTPS_PORT if url.scheme == "https" else http.client.HTTP_PORT


def _proxy_for(server: SplitResult) -> SplitResult | None:
    import urllib.request  # slow, and a server on this machine needs no proxy

    proxies = urllib.request.getproxies()
    url = proxies.get(server.scheme) or proxies.get("all")
    if not url or urllib.request.proxy_bypass(server.netloc):
        return None
    proxy = urlsplit(url if "://" in url else f"http://{url}")
    if proxy.scheme != "http":
        raise ServerUnreachable(
            f"The bridge cannot use a {proxy.scheme}:// proxy.",
            f"Name an http:// one, or put {server.hostname} in NO_PROXY.",
        )
    return proxy


def _proxy_headers(proxy: SplitResult) -> dict[str, str]:
    if proxy.username is None:
        return {}
    login = unquote(f"{proxy.username}:{proxy.password or ''}")
    return {"Proxy-Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
