"""The baseline: a kernel, and ZeroMQ sockets with no client library in between."""

import subprocess
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import zmq
from jupyter_client.connect import write_connection_file
from jupyter_client.session import Session as MessageSession

from .. import processes
from ..connection import TIMEOUT_SECS, expect
from .base import Session, System
from .messages import Message, answer_to, execute_request


class BareKernel(System):
    """ipykernel without a server."""

    name = "Bare kernel (ZeroMQ)"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self._sessions: list[Session] = []

    def open(self) -> Session:
        session = _Kernel(self.home)
        self._sessions.append(session)
        session.wait_until_subscribed()
        return session

    def wait_until_ready(self) -> None:
        """There is no server."""

    def close(self) -> None:
        for session in self._sessions:
            session.close()


class _Kernel(Session):
    def __init__(self, home: Path) -> None:
        env = processes.environment(home)
        key = uuid.uuid4().hex.encode()
        file, ports = write_connection_file(str(home / f"{uuid.uuid4()}.json"), key=key)
        self._process = subprocess.Popen(
            [*processes.KERNEL, "-f", file],
            cwd=home,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._message_session = MessageSession(key=key)
        self._poller = zmq.Poller()
        self._shell = self._connect(zmq.DEALER, ports["shell_port"])
        self._iopub = self._connect(zmq.SUB, ports["iopub_port"])
        self._iopub.subscribe(b"")

    def wait_until_subscribed(self) -> None:
        """Wait for a first IOPub message: until the subscription is in place, output is lost."""
        deadline = time.monotonic() + TIMEOUT_SECS
        self._message_session.send(self._shell, "kernel_info_request")
        while not self._iopub.poll(20):
            alive = self._process.poll() is None and time.monotonic() < deadline
            expect(alive, "The bare kernel did not start.")
            if self._shell.poll(0):
                self._shell.recv_multipart()
                self._message_session.send(self._shell, "kernel_info_request")

    def run(self, code: str) -> str:
        request = self._message_session.send(self._shell, "execute_request", execute_request(code))
        assert request
        return answer_to(request, self._messages())

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._shell.close()
        self._iopub.close()

    def _connect(self, kind: int, port: int) -> zmq.Socket[bytes]:
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        socket.rcvhwm = 0  # never drop output
        socket.reconnect_ivl = 5  # ms, to connect as soon as the kernel listens
        socket.linger = 0
        socket.connect(f"tcp://127.0.0.1:{port}")
        self._poller.register(socket, zmq.POLLIN)
        return socket

    def _messages(self) -> Iterator[Message]:
        while ready := self._poller.poll(TIMEOUT_SECS * 1000):
            for socket, _ in ready:
                *_, header, parent, _, content = socket.recv_multipart()
                parts = {"header": header, "parent_header": parent, "content": content}
                yield {name: self._message_session.unpack(part) for name, part in parts.items()}
        raise TimeoutError("The bare kernel does not answer.")
