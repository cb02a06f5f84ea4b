"""Leads Python's TCP connections to the server's proxy, over a Unix socket. It stands alone.

Proxy variables are not enough. aiohttp and database drivers ignore them, and under Landlock
there is no IP socket with which to reach a proxy. So a name resolves to a stand-in address, and
connecting to that swaps a tunnel in for the socket.

This is a convenience, and guards nothing: the server checks each connection.
"""

from __future__ import annotations

import errno
import itertools
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # `typing` would slow the start of every Python
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PROXY_SOCKET = os.environ.get("EXEC_PROXY_SOCKET", "")
_PROXY_ADDRESS = ("127.0.0.1", 61000)
_ERRNO_BY_STATUS = {b"403": errno.ENETUNREACH, b"504": errno.ETIMEDOUT}
_UNKNOWN_ADDRESS = ("0.0.0.0", 0)

_names: dict[str, str] = {}
"""The name behind each address that `getaddrinfo` has given for one."""
_stand_ins: dict[str, str] = {}
_numbers = itertools.count(1)
_is_installed = False


def install() -> None:
    """Does nothing in a session that has the network."""
    global _is_installed
    if _PROXY_SOCKET and not _is_installed:
        _is_installed = True
        _after_import("socket", _patch_names)
        _after_import("socket", _patch_sockets)
        _after_import("asyncio.selector_events", _patch_asyncio)
        _after_import("aiohttp.resolver", _patch_aiohttp)


class _ImportWatcher:
    """Calls back once a module has been imported. Importing it ourselves would slow every start."""

    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callable[[Any], None]]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.callbacks else None
        if spec and spec.loader:
            original = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                original(module)
                if getattr(module, "__name__", None) == name:  # a zip's loader serves many
                    for callback in self.callbacks.pop(name, ()):
                        callback(module)

            setattr(spec.loader, "exec_module", exec_module)  # noqa: B010
        return spec


_watcher = _ImportWatcher()


def _after_import(name: str, callback: Callable[[Any], None]) -> None:
    if name in sys.modules:
        callback(sys.modules[name])
        return
    _watcher.callbacks.setdefault(name, []).append(callback)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


# Talking to the proxy


def _open_proxy(timeout: float | None) -> Any:
    import socket

    proxy = socket.socket(socket.AF_UNIX)
    try:
        proxy.connect(_PROXY_SOCKET)
    except OSError:
        proxy.close()
        raise OSError(errno.ENETUNREACH, os.strerror(errno.ENETUNREACH)) from None
    proxy.settimeout(timeout or None)
    return proxy


def _ask(method: str, host: str, port: int, timeout: float | None) -> Any:
    """The connection on which the proxy has agreed. If it has not, an OSError with its reason."""
    name = f"[{host}]" if ":" in host else host.encode("idna").decode()
    target = f"{name}:{port}" if method == "CONNECT" else "*"
    proxy = _open_proxy(timeout)
    try:
        proxy.sendall(f"{method} {target} HTTP/1.1\r\nHost: {name}:{port}\r\n\r\n".encode())
        head = b""
        # A byte at a time, as the host may speak first, and that is for the caller to read.
        while not head.endswith(b"\r\n\r\n") and (byte := proxy.recv(1)):
            head += byte
        status, _, reason = head.partition(b"\r\n")[0].partition(b" ")[2].partition(b" ")
        if status != b"200":
            number = _ERRNO_BY_STATUS.get(status, errno.ECONNREFUSED)
            raise OSError(number, f"{os.strerror(number)} ({reason.decode()})")
    except BaseException:
        proxy.close()
        raise
    return proxy


# Names


def _is_loopback(host: str) -> bool:
    return host.startswith("127.") or host in ("::1", "0.0.0.0", "::", "")


def _patch_names(socket: Any) -> None:
    real_getaddrinfo, real_gethostbyname = socket.getaddrinfo, socket.gethostbyname

    def is_outside_name(host: Any) -> bool:
        if not isinstance(host, str) or not host or ":" in host or host.replace(".", "").isdigit():
            return False
        return host.lower() not in ("localhost", socket.gethostname().lower())

    def address_of(name: str, port: int) -> str:
        try:
            known: str = real_gethostbyname(name)
        except OSError:
            known = ""
        try:
            _ask("OPTIONS", name, port, None).close()
        except OSError as error:
            if known:
                return known
            raise socket.gaierror(
                socket.EAI_NONAME, f"Name or service not known: {error.strerror}"
            ) from None
        if known.startswith("127."):  # a port is forwarded there, which compiled code can use too
            address = known
        else:
            number = next(_numbers)
            new = f"240.{number >> 16 & 255}.{number >> 8 & 255}.{number & 255}"
            address = _stand_ins.setdefault(name, new)
        _names[address] = name
        return address

    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        name = host.decode() if isinstance(host, bytes) else host
        if not is_outside_name(name):
            return real_getaddrinfo(host, port, *args, **kwargs)
        options = dict(zip(("family", "type", "proto", "flags"), args), **kwargs)  # noqa: B905
        if options.get("flags", 0) & socket.AI_NUMERICHOST:
            return real_getaddrinfo(host, port, **options)
        number = real_getaddrinfo("127.0.0.1", port)[0][4][1]  # a port can be a service's name
        # With AI_ADDRCONFIG, a machine that has only a loopback interface resolves nothing.
        return real_getaddrinfo(address_of(name, number), port, **{**options, "flags": 0})

    def gethostbyname(host: Any) -> Any:
        return address_of(host, 0) if is_outside_name(host) else real_gethostbyname(host)

    for function in (getaddrinfo, gethostbyname):  # so that a checkpoint saves them by name
        function.__module__, function.__qualname__ = "socket", function.__name__
    socket.getaddrinfo, socket.gethostbyname = getaddrinfo, gethostbyname


# Sockets


def _is_tcp(sock: Any) -> bool:
    import socket

    return sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == socket.SOCK_STREAM


def _is_stand_in(sock: Any) -> bool:
    """Whether Python takes it for a TCP socket, and Linux for a Unix one."""
    import socket

    if not _is_tcp(sock):
        return False
    return bool(sock.getsockopt(socket.SOL_SOCKET, socket.SO_DOMAIN) == socket.AF_UNIX)


def _needs_tunnel(sock: Any, address: Any) -> bool:
    if not (_is_tcp(sock) and isinstance(address, tuple) and isinstance(address[0], str)):
        return False
    host = _names.get(address[0], address[0])
    return not (_is_loopback(host) or host == "localhost") or _is_stand_in(sock)


def _open_tunnel(address: Any, timeout: float | None) -> Any:
    host, port = _names.get(address[0], address[0]), address[1]
    if host in ("localhost", "0.0.0.0", ""):
        host = "127.0.0.1"
    if (host, port) == _PROXY_ADDRESS:
        return _open_proxy(timeout)
    return _ask("CONNECT", host, port, timeout)


def _swap_in(tunnel: Any, sock: Any) -> None:
    with tunnel:
        os.set_blocking(tunnel.fileno(), os.get_blocking(sock.fileno()))
        os.dup2(tunnel.fileno(), sock.fileno(), inheritable=False)


def _patch_sockets(socket: Any) -> None:
    """On the class itself, so that `ssl` and whoever has imported it already get the change."""
    base, real_init = socket.SocketType, socket.socket.__init__

    def __init__(
        self: Any, family: int = -1, type: int = -1, proto: int = -1, fileno: Any = None
    ) -> None:
        try:
            real_init(self, family, type, proto, fileno)
        except OSError as error:  # Landlock's sandbox refuses IP sockets
            kind = socket.SOCK_STREAM if type == -1 else type
            flags = socket.SOCK_NONBLOCK | socket.SOCK_CLOEXEC
            is_tcp = family in (-1, socket.AF_INET, socket.AF_INET6)
            if (
                error.errno != errno.ENETUNREACH
                or not is_tcp
                or kind & ~flags != socket.SOCK_STREAM
            ):
                raise
            stand_in = base(socket.AF_UNIX, kind).detach()
            real_init(
                self, socket.AF_INET if family == -1 else family, kind, max(proto, 0), stand_in
            )

    def connect(self: Any, address: Any) -> None:
        if _needs_tunnel(self, address):
            _swap_in(_open_tunnel(address, self.gettimeout()), self)
        else:
            base.connect(self, address)

    def connect_ex(self: Any, address: Any) -> int:
        if not _needs_tunnel(self, address):
            return int(base.connect_ex(self, address))
        try:
            connect(self, address)
        except OSError as error:
            return error.errno or errno.ETIMEDOUT
        return 0

    def bind(self: Any, address: Any) -> None:
        if _is_stand_in(self):
            raise OSError(errno.ENETUNREACH, os.strerror(errno.ENETUNREACH))
        base.bind(self, address)

    def setsockopt(self: Any, level: int, *args: Any) -> None:
        suits_any_socket = level == socket.SOL_SOCKET and args[0] != socket.SO_REUSEPORT
        if suits_any_socket or not _is_stand_in(self):
            base.setsockopt(self, level, *args)

    def getsockname(self: Any) -> Any:
        return _UNKNOWN_ADDRESS if _is_stand_in(self) else base.getsockname(self)

    def getpeername(self: Any) -> Any:
        peer = base.getpeername(self)  # it raises if there is none
        return _UNKNOWN_ADDRESS if _is_stand_in(self) else peer

    for method in (__init__, connect, connect_ex, bind, setsockopt, getsockname, getpeername):
        setattr(socket.socket, method.__name__, method)


def _patch_asyncio(module: Any) -> None:
    """Opening a tunnel blocks until the host has answered, so a thread does it."""
    real_sock_connect = module.BaseSelectorEventLoop.sock_connect

    async def sock_connect(loop: Any, sock: Any, address: Any) -> None:
        if _needs_tunnel(sock, address):
            _swap_in(await loop.run_in_executor(None, _open_tunnel, address, None), sock)
        else:
            await real_sock_connect(loop, sock, address)

    module.BaseSelectorEventLoop.sock_connect = sock_connect


def _patch_aiohttp(resolver: Any) -> None:
    """Where aiodns is installed, aiohttp would send DNS queries of its own, and get no answer."""
    resolver.DefaultResolver = resolver.ThreadedResolver
