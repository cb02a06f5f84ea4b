"""One kernel's way to its granted hosts: the sockets that listen, and the open connections."""

import asyncio
import contextlib
import ipaddress
import itertools
import logging
import socket
import struct
from collections.abc import Coroutine
from typing import Any

import psutil

from ..hosts import Target
from ..kernels.kernel import Kernel
from ..kernels.local import LocalKernel
from ..kernels.session_files import HOSTS_FILE
from ..sandbox.proxy_variables import LOOPBACK, PROXY_PORT, PROXY_SOCKET
from .dialer import Dialer
from .exchange import Exchange, NetworkOwner

# Each takes two of the server's file descriptors. Further ones wait for a place.
MAX_CONNECTIONS = 128
_BACKLOG = 1024
# TCP grows its buffer by itself. With the default one, a Unix socket slows a download.
_UNIX_BUFFER_BYTES = 2**20
_ACCEPT_RETRY_SECS = 0.1
_FIRST_ALIAS = ipaddress.IPv4Address("127.61.0.1")
_PEER_CREDENTIALS = struct.Struct("iII")
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class KernelProxy:
    """Serves the connections of one kernel, until that exits.

    Python's sockets come over a Unix socket. A kernel with a network of its own also gets TCP
    ports there: the proxy's, and one for each `name:port`, whose name is put in its /etc/hosts.
    """

    def __init__(
        self, kernel: LocalKernel, owner: NetworkOwner, dialer: Dialer, log: logging.Logger
    ) -> None:
        self._kernel = kernel
        self._owner = owner
        self._dialer = dialer
        self._log = log
        self._has_own_network = kernel.provisioner.plan.confinement.backend.has_own_network
        self._tasks: set[asyncio.Task[None]] = set()
        self._exchanges: dict[asyncio.Task[None], Exchange] = {}
        self._has_room = asyncio.Event()
        self._forwarded: dict[Target, asyncio.Task[None]] = {}
        self._aliases: dict[str, str] = {}
        self._alias_numbers = itertools.count()
        self._updating = asyncio.Lock()

    @classmethod
    async def start(
        cls, kernel: Kernel, owner: NetworkOwner, dialer: Dialer, log: logging.Logger
    ) -> "KernelProxy | None":
        """None for a kernel that has the network anyway."""
        if not (isinstance(kernel, LocalKernel) and kernel.provisioner.plan.has_proxy):
            return None
        proxy = cls(kernel, owner, dialer, log)
        kernel.exited.add_done_callback(lambda _: proxy.close())
        await proxy._listen()
        await proxy.update()
        return proxy

    async def update(self) -> list[str]:
        """Follow a change of the grants. Returns a sentence on each port that is not forwarded."""
        revoked = [task for task, each in self._exchanges.items() if not each.is_still_allowed]
        for task in revoked:
            self._exchanges[task].report_cut()
        await _cancel(revoked)
        if not self._has_own_network:
            return []
        async with self._updating:
            return await self._update_forwarded_ports()

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def wait_closed(self) -> None:
        await _cancel(list(self._tasks))

    async def _listen(self) -> None:
        with contextlib.ExitStack() as on_failure:
            listener = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(self._kernel.private_folder / PROXY_SOCKET))
            listener.listen(_BACKLOG)
            on_failure.pop_all()
        self._spawn(self._accept(listener, None), listener)
        if self._has_own_network:
            listener = await self._listen_inside(LOOPBACK, PROXY_PORT)
            self._spawn(self._accept(listener, None), listener)

    async def _listen_inside(self, address: str, port: int) -> socket.socket:
        assert self._kernel.provisioner.lifeline is not None
        return await self._kernel.provisioner.lifeline.listen(address, port)

    async def _update_forwarded_ports(self) -> list[str]:
        patterns = (rule.pattern for rule in self._owner.rules())
        wanted = {
            Target(pattern.host, pattern.port)
            for pattern in patterns
            # Any other address has no route in there, and is reached through the proxy.
            if pattern.port
            and not pattern.is_wildcard
            and (pattern.address is None or pattern.address.is_loopback)
        }
        await _cancel([self._forwarded.pop(target) for target in self._forwarded.keys() - wanted])
        problems = []
        for target in sorted(wanted - self._forwarded.keys()):
            try:
                listener = await self._listen_inside(self._address_for(target), target.port)
            except OSError as error:
                who = "code" if target.address else "a program that ignores proxies"
                problems.append(
                    f"In the session, {who} cannot reach {target}, as that port could not be "
                    f"opened there: {error.strerror}."
                )
            else:
                self._forwarded[target] = self._spawn(self._accept(listener, target), listener)
        if self._aliases:
            with contextlib.suppress(OSError):
                await asyncio.to_thread(self._write_hosts_file)
        return problems

    def _address_for(self, target: Target) -> str:
        if target.address:
            return target.host
        if target.host not in self._aliases:
            self._aliases[target.host] = str(_FIRST_ALIAS + next(self._alias_numbers))
        return self._aliases[target.host]

    def _write_hosts_file(self) -> None:
        """In place, since the kernel has it mounted."""
        names = sorted({target.host for target in list(self._forwarded) if not target.address})
        lines = "".join(f"{self._aliases[name]} {name}\n" for name in names)
        with open("/etc/hosts", "rb") as system_hosts:
            content = lines.encode() + system_hosts.read()
        with open(self._kernel.lent_folder / HOSTS_FILE, "r+b") as file:
            file.write(content)
            file.truncate()

    async def _accept(self, listener: socket.socket, target: Target | None) -> None:
        listener.setblocking(False)
        while True:
            while len(self._exchanges) >= MAX_CONNECTIONS:
                self._has_room.clear()
                await self._has_room.wait()
            try:
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # the server is out of file descriptors
                await asyncio.sleep(_ACCEPT_RETRY_SECS)
                continue
            exchange = Exchange(client, self._owner, self._dialer)
            task = self._spawn(self._serve(exchange, client, target), client)
            self._exchanges[task] = exchange
            task.add_done_callback(self._on_exchange_done)
            await asyncio.sleep(0)

    async def _serve(
        self, exchange: Exchange, client: socket.socket, target: Target | None
    ) -> None:
        try:
            if client.family != socket.AF_UNIX:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            elif self._is_from_kernel(client):
                client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _UNIX_BUFFER_BYTES)
            else:
                return
            if target:
                await exchange.serve_forwarded_port(target)
            else:
                await exchange.serve_proxy_request()
        except (Exception, asyncio.CancelledError) as error:
            # Else a download that is cut short could look complete.
            with contextlib.suppress(OSError):
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            if not _is_broken_connection(error):
                raise

    def _is_from_kernel(self, client: socket.socket) -> bool:
        """Before ABI 9, Landlock lets another session's code connect to this socket."""
        option = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
        with contextlib.suppress(psutil.Error):
            process: psutil.Process | None = psutil.Process(_PEER_CREDENTIALS.unpack(option)[0])
            while process and process.pid != self._kernel.provisioner.launcher_pid:
                process = process.parent()
            return process is not None
        return False

    def _spawn(self, work: Coroutine[Any, Any, None], sock: socket.socket) -> asyncio.Task[None]:
        """The task owns the socket, which is closed even if the task never gets to start."""

        def finish(task: asyncio.Task[None]) -> None:
            sock.close()
            self._tasks.discard(task)
            if not task.cancelled() and task.exception():
                self._log.error("The sandbox's proxy failed", exc_info=task.exception())

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finish)
        if self._kernel.exited.done():
            task.cancel()
        return task

    def _on_exchange_done(self, task: asyncio.Task[None]) -> None:
        del self._exchanges[task]
        self._has_room.set()


def _is_broken_connection(error: BaseException) -> bool:
    if isinstance(error, ExceptionGroup):
        return all(map(_is_broken_connection, error.exceptions))
    return isinstance(error, OSError)


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
