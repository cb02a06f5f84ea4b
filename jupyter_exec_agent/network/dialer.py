"""Resolves names and opens connections, directly or through the server's own upstream proxy."""

import asyncio
import base64
import ipaddress
import socket
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote, urlsplit

import h11
import psutil

from ..hosts import Address, Target, literal_address
from .rules import AddressKind, HostRule, Machine, check_addresses, kind_of
from .streams import HttpPeer

_RESOLVE_TIMEOUT_SECS = 10
_CONNECT_TIMEOUT_SECS = 30
_NEXT_ADDRESS_SECS = 3
# A slow DNS server must not use up asyncio's own few threads.
_RESOLVING = ThreadPoolExecutor(8, thread_name_prefix="exec-agent-dns")

Resolver = Callable[[str], list[Address]]
"""Gives a name's addresses, or none. It may block."""


@dataclass(frozen=True)
class UpstreamProxy:
    """The proxy through which the server itself reaches other hosts."""

    target: Target
    headers: list[tuple[bytes, bytes]]
    """With its credentials, which code never sees."""


@dataclass(frozen=True)
class Route:
    """An open connection to a target, or to the upstream proxy that leads there."""

    socket: socket.socket
    upstream: UpstreamProxy | None


def system_resolver(name: str) -> list[Address]:
    try:
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return list(dict.fromkeys(ipaddress.ip_address(entry[4][0]) for entry in found))


class Dialer:
    """Connects to a granted target, at the very address that it has checked."""

    def __init__(
        self, server_port: Callable[[], int | None], resolver: Resolver = system_resolver
    ) -> None:
        self._server_port = server_port
        self._resolver = resolver

    def machine(self) -> Machine:
        entries = (entry for found in psutil.net_if_addrs().values() for entry in found)
        addresses = (literal_address(entry.address.partition("%")[0]) for entry in entries)
        return Machine(set(filter(None, addresses)), self._server_port())

    async def resolve(self, host: str) -> list[Address]:
        """Empty if the name is unknown, or no answer comes in time."""
        if address := literal_address(host):
            return [address]
        if host == "localhost" or host.endswith(".localhost"):
            return [ipaddress.ip_address("127.0.0.1")]
        lookup = asyncio.get_running_loop().run_in_executor(_RESOLVING, self._resolver, host)
        try:
            return await asyncio.wait_for(lookup, _RESOLVE_TIMEOUT_SECS)
        except TimeoutError:
            return []

    async def connect(
        self, target: Target, rules: Sequence[HostRule], scheme: Literal["http", "https"]
    ) -> Route:
        """`rules` are those that cover the target. Raises `Refused` or OSError."""
        addresses, machine = await self.resolve(target.host), self.machine()
        check_addresses(target, addresses, any(rule.allows_private for rule in rules), machine)
        upstream = None
        if not any(kind_of(address, machine) is AddressKind.LOOPBACK for address in addresses):
            upstream = upstream_for(target, scheme, urllib.request.getproxies_environment())
        if upstream:  # it gets the name, which perhaps only it can resolve
            target = upstream.target
            addresses = await self.resolve(target.host)
        if not addresses:
            raise OSError(f"the name {target.host} does not resolve")
        return Route(await _connect_to_any(addresses, target.port), upstream)


def upstream_for(target: Target, scheme: str, proxies: Mapping[str, str]) -> UpstreamProxy | None:
    """`proxies` is as urllib reads it from the server's environment."""
    url = proxies.get(scheme) or proxies.get("all")
    if not url or _bypasses(target, proxies):
        return None
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        proxy = Target(parts.hostname or "", parts.port or 80)
    except ValueError:
        raise OSError("the server's own proxy variable is not a valid URL") from None
    if parts.scheme != "http":
        raise OSError(f"the server's own proxy is {parts.scheme}://, and only http:// is supported")
    if parts.username is None:
        return UpstreamProxy(proxy, [])
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()
    return UpstreamProxy(proxy, [(b"Proxy-Authorization", b"Basic " + base64.b64encode(login))])


async def open_tunnel(route: Route, target: Target) -> bytes:
    """Have any upstream proxy lead on to the target. Returns what that has sent already."""
    if route.upstream is None:
        return b""
    peer = HttpPeer(route.socket, h11.CLIENT)
    headers = [(b"Host", str(target).encode()), *route.upstream.headers]
    async with asyncio.timeout(_CONNECT_TIMEOUT_SECS):
        await peer.send(h11.Request(method="CONNECT", target=str(target), headers=headers))
        await peer.send(h11.EndOfMessage())
        response = await peer.receive_response()
    if response.status_code // 100 != 2:
        raise OSError(f"the server's own proxy answered {response.status_code}")
    return peer.unread


def _bypasses(target: Target, proxies: Mapping[str, str]) -> bool:
    """urllib's rule for `no_proxy`, and the networks that curl and requests also take there."""
    if urllib.request.proxy_bypass_environment(str(target), proxies):  # type: ignore[attr-defined]
        return True
    for entry in proxies.get("no", "").split(",") if target.address else ():
        try:
            if target.address in ipaddress.ip_network(entry.strip(), strict=False):
                return True
        except ValueError:
            continue
    return False


async def _connect_to_any(addresses: Sequence[Address], port: int) -> socket.socket:
    """The last address gets the longest wait. An earlier one may be of a family with no route."""
    for address in addresses[:-1]:
        try:
            return await _connect(address, port, _NEXT_ADDRESS_SECS)
        except OSError:
            continue
    return await _connect(addresses[-1], port, _CONNECT_TIMEOUT_SECS)


async def _connect(address: Address, port: int, timeout_secs: float) -> socket.socket:
    sock = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
    try:
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with asyncio.timeout(timeout_secs):
            await asyncio.get_running_loop().sock_connect(sock, (str(address), port))
    except BaseException:
        sock.close()
        raise
    return sock
