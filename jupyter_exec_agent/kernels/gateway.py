"""A kernel on a gateway. Only its messages and the gateway's REST API tell whether it lives."""

import asyncio
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any

from jupyter_server.gateway.gateway_client import GatewayClient, gateway_request
from jupyter_server.gateway.managers import GatewayMappingKernelManager
from jupyter_server.utils import url_escape, url_path_join
from tornado.web import HTTPError

from . import compat
from .connection import KernelConnection, Message
from .kernel import KernelExit
from .managed import ManagedKernel
from .websocket import WebSocketConnection

_API_POLL_SECS = 5
_GET_TIMEOUT_SECS = 5
_DELETE_TIMEOUT_SECS = 30
_RESTART_TIMEOUT_SECS = 120
_SHUT_DOWN = KernelExit("was shut down on the gateway")


def is_gateway(kernels: Any) -> bool:
    """Whether the server starts all its kernels on a gateway."""
    return isinstance(kernels, GatewayMappingKernelManager)


class GatewayKernel(ManagedKernel):
    """A remote kernel on a Kernel Gateway or an Enterprise Gateway, reached by WebSocket."""

    def __init__(self, kernels: Any, kernel_id: str, markers: Path) -> None:
        """`markers` has an empty file for each of our kernels that the gateway may still hold."""
        self._marker = markers / url_escape(kernel_id)
        self._process_session: str | None = None
        """The `session` in the kernel's headers. Each process has its own."""
        self._shutdown_seen_at: float | None = None
        """When the kernel answered someone's request to shut down or restart."""
        self._polled_at = time.monotonic()
        markers.mkdir(exist_ok=True)
        self._marker.touch()
        super().__init__(kernels, kernel_id)

    @property
    def stopping(self) -> bool:
        return super().stopping or self._shutdown_seen_at is not None

    @property
    def connection_problem(self) -> str:
        return self._websocket.problem

    def _connect(self) -> KernelConnection:
        self._websocket = WebSocketConnection(self.id, self._receive, self._on_reconnect)
        return self._websocket

    def _on_reconnect(self) -> None:
        self.reconnect_count += 1
        self._request_status()

    def _request_status(self) -> None:
        """Provoke a status message, whose header shows if the process is still the same."""
        self.send("control", "kernel_info_request", {})  # answered even while code runs
        self.ping()

    def _receive(self, message: Message) -> None:
        if message.author == self.connection.client_id:  # the gateway writes its own under our id
            if message.content.get("execution_state") in ("restarting", "dead"):
                self._mark_exited(KernelExit("died on the gateway, which does not say why"))
        elif message.kind == "shutdown_reply":
            self._shutdown_seen_at = time.monotonic()
        elif message.kind == "status":
            self._process_session = self._process_session or message.author
            if message.author != self._process_session:  # even if we missed the restart itself
                by_person = self._shutdown_seen_at is not None
                self._mark_exited(KernelExit("was restarted on the gateway", by_person=by_person))
        if not self.exited.done():
            super()._receive(message)

    async def _poll(self) -> KernelExit | None:
        now = time.monotonic()
        if self.id not in self._kernels:
            return _SHUT_DOWN
        if self._shutdown_seen_at is not None:  # either a new process answers, or the kernel goes
            if now - self._shutdown_seen_at > _RESTART_TIMEOUT_SECS:
                return _SHUT_DOWN
            self._request_status()
        elif now - self._polled_at < _API_POLL_SECS:
            return None
        self._polled_at = now
        status = await _request("GET", self.id, _GET_TIMEOUT_SECS)
        return _SHUT_DOWN if status == HTTPStatus.NOT_FOUND else None

    async def _wait_for_manager(self) -> bool:
        return self.id in self._kernels  # a restart is over by the time that we notice it

    async def _shut_down(self) -> bool:
        is_gone = await _delete_kernel(self._marker)
        if is_gone:
            self._kernels.remove_kernel(self.id)
        return is_gone


async def shut_down_orphans(markers: Path) -> None:
    """End the kernels that were left on the gateway by a crash, or while it was out of reach."""
    await asyncio.gather(*[_delete_kernel(marker) for marker in markers.glob("*")])


async def _delete_kernel(marker: Path) -> bool:
    """True if the gateway confirms that the kernel is gone. Only then is the marker removed."""
    status = await _request("DELETE", marker.name, _DELETE_TIMEOUT_SECS)
    is_gone = status in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_FOUND)
    if is_gone:
        marker.unlink(missing_ok=True)
    return is_gone


async def _request(method: str, kernel_id: str, timeout_secs: float) -> int | None:
    """The HTTP status of a request about one kernel. None if the gateway was not reached."""
    gateway = GatewayClient.instance()
    url = url_path_join(gateway.url or "", gateway.kernels_endpoint, kernel_id)
    try:
        async with asyncio.timeout(timeout_secs):
            return (await gateway_request(url, method=method)).code
    except HTTPError as error:
        return compat.gateway_status(error)
    except OSError:
        return None
