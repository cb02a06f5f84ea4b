"""A request of the stdio bridge through a proxy, of any kind that the Python client can use."""

import contextlib
import socket
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import httpx2

from ..address import Address


class ProxiedReply:
    """The members of `http.client.HTTPResponse` that the bridge uses."""

    def __init__(self, response: httpx2.Response) -> None:
        self.status = response.status_code
        self.getheader = response.headers.get
        self.read = response.read
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        rest = b""
        for chunk in self._response.iter_bytes():
            *lines, rest = (rest + chunk).split(b"\n")
            yield from (line + b"\n" for line in lines)


@contextlib.contextmanager
def request_by_proxy(
    address: Address,
    method: str,
    path: str,
    body: bytes,
    headers: Mapping[str, str],
    timeout_secs: float,
    on_connected: Callable[[socket.socket], None],
) -> Iterator[ProxiedReply]:
    """On a connection of its own. A failure is an `OSError`."""

    def trace(event: str, info: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            on_connected(info["return_value"].get_extra_info("socket"))

    verify = address.tls_context() if address.url.startswith("https:") else True
    url, extensions = f"{address.url}{path}", {"trace": trace}
    try:
        with (
            httpx2.Client(timeout=timeout_secs, verify=verify) as client,
            client.stream(method, url, content=body, headers=headers, extensions=extensions) as got,
        ):
            yield ProxiedReply(got)
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        raise ConnectionRefusedError(str(error)) from None
    except httpx2.TransportError as error:
        raise ConnectionResetError(str(error)) from None
