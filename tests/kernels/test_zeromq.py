"""A kernel that has missed the signal for a request, as ipykernel 7.1 now and then does."""

import asyncio
import select
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import zmq
from jupyter_client.session import Session

from jupyter_exec_agent.kernels.zeromq import ZmqConnection


def test_asking_again_signals_the_kernels_socket():
    async def ask_twice(kernel, folder):
        ports = {"shell_port": 1, "control_port": 2, "iopub_port": 3, "stdin_port": 4}
        manager = SimpleNamespace(session=Session(), transport="ipc", ip=f"{folder}/s", **ports)
        manager.curve_publickey = None
        connection = ZmqConnection(manager, lambda _: None)
        try:
            connection.send("shell", "execute_request", "first", {}, {})
            assert kernel.poll(30_000)
            # Take every signal without reading the request.
            while select.select([kernel.FD], [], [], 0)[0]:
                kernel.getsockopt(zmq.EVENTS)
            connection.send("shell", "kernel_info_request", "second", {}, {})
            assert select.select([kernel.FD], [], [], 10)[0]
        finally:
            connection.close()

    with TemporaryDirectory() as folder, zmq.Context.instance().socket(zmq.ROUTER) as kernel:
        kernel.linger = 0
        kernel.bind(f"ipc://{folder}/s-1")
        asyncio.run(ask_twice(kernel, folder))
