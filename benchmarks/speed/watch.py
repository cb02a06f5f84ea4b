"""Watches a server's memory and stalls from a process of its own, which the benchmark's own
work on a large answer cannot hold up."""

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

PAUSE_SECS = 0.01


@dataclass
class Strain:
    growth_mb: float = 0
    stall_ms: float = 0


@contextlib.contextmanager
def watched(server: Server) -> Iterator[Strain]:
    """The strain is filled in when the block ends."""
    context, strain = multiprocessing.get_context("spawn"), Strain()
    ours, theirs = context.Pipe()
    arguments = (server.process.pid, server.port, server.token, theirs)
    watcher = context.Process(target=_watch, args=arguments)
    watcher.start()
    theirs.close()
    try:
        ours.recv()
        yield strain
        ours.send("stop")
        strain.growth_mb, strain.stall_ms = ours.recv()
    finally:
        watcher.kill()
        watcher.join()


def _watch(pid: int, port: int, token: str, pipe: Pipe) -> None:
    server, http = psutil.Process(pid), Connection(port, token)
    waiting_since: float | None = None
    waits = [0.0]

    def probe() -> None:
        nonlocal waiting_since
        while True:
            waiting_since = began = time.perf_counter()
            http.send("GET", "/api")
            waiting_since = None
            waits.append(time.perf_counter() - began)
            time.sleep(PAUSE_SECS)

    http.send("GET", "/api")
    before = peak = server.memory_info().rss
    threading.Thread(target=probe, daemon=True).start()
    pipe.send("ready")
    while not pipe.poll(PAUSE_SECS):
        peak = max(peak, server.memory_info().rss)
    if since := waiting_since:  # a stall that has not ended counts too
        waits.append(time.perf_counter() - since)
    pipe.send(((peak - before) / 1e6, max(waits) * 1000))
