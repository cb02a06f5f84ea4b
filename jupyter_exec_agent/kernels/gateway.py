"""A kernel on a gateway, whose life is known from its messages and the gateway's API alone."""

import asyncio
import time
from pathlib import Path
from typing import Any

from jupyter_server.gateway.gateway_client import GatewayClient, gateway_request
from jupyter_server.utils import url_escape, url_path_join
from tornado.web import HTTPError

from .connection import KernelConnection, Message
from .kernel import KernelExit
from .managed import ManagedKernel
from .websocket import WebSocketConnection

_LOOK_SECS, _REQUEST_SECS = 5, 5
_RESTART_SECS = 120


class GatewayKernel(ManagedKernel):
    def __init__(self, kernels: Any, kernel_id: str, notes: Path) -> None:
        """`notes` has a file for each of our kernels that the gateway may still hold."""
        self._note = notes / url_escape(kernel_id)
        self._author: str | None = None
        self._leaving_since: float | None = None
        self._looked_at = time.monotonic()
        notes.mkdir(exist_ok=True)
        self._note.touch()
        super().__init__(kernels, kernel_id)

    @property
    def stopping(self) -> bool:
        return super().stopping or self._leaving_since is not None

    @property
    def connection_problem(self) -> str:
        return self._socket.problem

    def _connect(self) -> KernelConnection:
        self._socket = WebSocketConnection(self.id, self._receive, self._on_back)
        return self._socket

    def _on_back(self) -> None:
        self.outages += 1
        self._ask_who_is_there()

    def _ask_who_is_there(self) -> None:
        self.send("control", "kernel_info_request", {})
        self.ping()

    def _receive(self, message: Message) -> None:
        if message.author == self.connection.client_id:  # the gateway itself speaks
            if message.content.get("execution_state") in ("restarting", "dead"):
                self._mark_exited(KernelExit("died on the gateway, which does not say why"))
        elif message.kind == "shutdown_reply":
            self._leaving_since = time.monotonic()
        elif message.kind == "status":
            # Each process signs with a name of its own, which shows a restart that we missed.
            self._author = self._author or message.author
            if message.author != self._author:
                by_person = self._leaving_since is not None
                self._mark_exited(KernelExit("was restarted on the gateway", by_person=by_person))
        if not self.exited.done():
            super()._receive(message)

    async def _poll(self) -> KernelExit | None:
        now, gone = time.monotonic(), KernelExit("was shut down on the gateway")
        if self.id not in self._kernels:
            return gone
        if self._leaving_since is not None:
            if now - self._leaving_since > _RESTART_SECS:
                return gone
            self._ask_who_is_there()
        elif now - self._looked_at < _LOOK_SECS:
            return None
        self._looked_at = now
        return gone if await _status_of("GET", self.id) == 404 else None

    async def _wait_for_manager(self) -> bool:
        return self.id in self._kernels

    async def _shut_down(self) -> bool:
        if not await _shut_down(self._note):
            return False
        self._kernels.remove_kernel(self.id)
        return True


async def shut_down_orphans(notes: Path) -> None:
    """End the kernels that were left on the gateway by a crash, or while it was out of reach."""
    await asyncio.gather(*map(_shut_down, list(notes.glob("*"))))


async def _shut_down(note: Path) -> bool:
    is_gone = await _status_of("DELETE", note.name, secs=30) in (204, 404)
    if is_gone:
        note.unlink(missing_ok=True)
    return is_gone


async def _status_of(method: str, kernel_id: str, secs: float = _REQUEST_SECS) -> int | None:
    gateway = GatewayClient.instance()
    url = url_path_join(gateway.url or "", gateway.kernels_endpoint, kernel_id)
    try:
        async with asyncio.timeout(secs):
            return (await gateway_request(url, method=method)).code
    except HTTPError as error:
        # A name that does not resolve is reported as 404 too.
        return None if isinstance(error.__cause__, OSError) else error.status_code
    except OSError:
        return None
