"""The server's end of a launcher's standard input. No confined code can reach either end."""

import asyncio
import os
import socket
import threading

from ..sandbox.launcher import LISTEN_REQUEST_BYTES

_REPLY_TIMEOUT_SECS = 10


class Lifeline:
    """When it closes, even because the server has crashed, the launcher kills its kernel."""

    def __init__(self) -> None:
        self._own_end, self.launchers_end = socket.socketpair()
        self._own_end.settimeout(_REPLY_TIMEOUT_SECS)
        self._one_request_at_a_time = threading.Lock()

    async def listen(self, address: str, port: int) -> socket.socket:
        """A socket that listens in the kernel's own network. Raises OSError."""
        return await asyncio.to_thread(self._listen, address, port)

    def close(self) -> None:
        self.launchers_end.close()
        self._own_end.close()

    def _listen(self, address: str, port: int) -> socket.socket:
        with self._one_request_at_a_time:
            self._own_end.sendall(f"{address} {port}".encode().ljust(LISTEN_REQUEST_BYTES))
            reply, descriptors, _, _ = socket.recv_fds(self._own_end, 1, 1)
        if not descriptors:
            raise OSError(reply[0], os.strerror(reply[0])) if reply else ConnectionResetError()
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])
