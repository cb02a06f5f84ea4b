"""Measures a server's memory growth and its stalls.

It uses a process of its own, which the benchmark's work on a large answer cannot delay.
"""

import contextlib
import multiprocessing
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection as Pipe

import psutil

from .connection import Connection
from .server import Server

SAMPLE_INTERVAL_SECS = 0.01


@dataclass
class ServerImpact:
    """The peak growth of a server's resident memory, and its slowest answer to a probe."""

    growth_mb: float = 0
    stall_ms: float = 0


@contextlib.contextmanager
def monitored(server: Server) -> Iterator[ServerImpact]:
    """Monitor the server during the block. The result is filled in when the block ends."""
    context = multiprocessing.get_context("spawn")
    impact = ServerImpact()
    pipe, child_pipe = context.Pipe()
    arguments = (server.process.pid, server.port, server.token, child_pipe)
    process = context.Process(target=_monitor, args=arguments)
    process.start()
    child_pipe.close()
    try:
        pipe.recv()
        yield impact
        pipe.send("stop")
        impact.growth_mb, impact.stall_ms = pipe.recv()
    finally:
        process.kill()
        process.join()


def _monitor(pid: int, port: int, token: str, pipe: Pipe) -> None:
    server = psutil.Process(pid)
    http = Connection(port, token)
    waiting_since: float | None = None
    waits = [0.0]

    def probe() -> None:
        nonlocal waiting_since
        while True:
            waiting_since = began = time.perf_counter()
            http.send("GET", "/api")
            waiting_since = None
            waits.append(time.perf_counter() - began)
            time.sleep(SAMPLE_INTERVAL_SECS)

    http.send("GET", "/api")
    before = peak = server.memory_info().rss
    threading.Thread(target=probe, daemon=True).start()
    pipe.send("ready")
    while not pipe.poll(SAMPLE_INTERVAL_SECS):
        peak = max(peak, server.memory_info().rss)
    if since := waiting_since:  # a stall that has not ended counts too
        waits.append(time.perf_counter() - since)
    pipe.send(((peak - before) / 1e6, max(waits) * 1000))
