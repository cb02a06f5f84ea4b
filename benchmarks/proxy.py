"""Measures a download through the sandbox's proxy against a direct one, as ratios in one run.

Run it from the checkout: python -m benchmarks.proxy [--megabytes 1000]
"""

import argparse
import contextlib
import multiprocessing
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from tests.support.network import Handler, Host, SealedServer, make_certificate
from tests.support.server import Server, Session

from .signals import exit_on_stop_signals

ROUNDS, QUIET_RUNS, SMALL_REQUESTS = 7, 200, 200
BLOCK = bytes(2**20)
NAME = "data.example.test"
SET_UP = """
import ssl, time, urllib.request
context = ssl.create_default_context(cafile=%r)
context.check_hostname = False

def download(url, size, times=1):
    began = time.perf_counter()
    for _ in range(times):
        with urllib.request.urlopen(f"{url}/{size}", context=context) as reply:
            assert sum(map(len, iter(lambda: reply.read(2**20), b""))) == size * 2**20
    return time.perf_counter() - began
"""


class Zeros(Handler):
    """Answers /N with N MiB from memory, so that the host is as little of a limit as can be."""

    def do_GET(self) -> None:
        count = int(self.path.rpartition("/")[2])
        self.send_response(200)
        self.send_header("Content-Length", str(count * len(BLOCK)))
        self.end_headers()
        for _ in range(count):
            self.wfile.write(BLOCK)


def serve(certificate: Path, parent: Connection) -> None:
    with Host(Zeros) as http, Host(Zeros, make_certificate(certificate, NAME)) as https:
        parent.send({80: http.port, 443: https.port})
        parent.recv()


@contextlib.contextmanager
def site(certificate: Path) -> Iterator[dict[int, int]]:
    """In a process of its own. Gives the ports that stand for 80 and 443."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=serve, args=(certificate, theirs), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        process.terminate()


@contextlib.contextmanager
def serving(home: Path, ports: dict[int, int], **settings: Any) -> Iterator[Server]:
    server = SealedServer(home, root=home.parent / "project", **settings)
    server.add_name(NAME, ports=ports)
    try:
        yield server.start()
    finally:
        server.stop()


def run_secs(session: Session) -> float:
    began = time.perf_counter()
    session.value("1 + 1")
    return time.perf_counter() - began


def runs_during(downloader: Session, code: str, other: Session) -> list[float]:
    path, secs = f"/runs/{downloader.job(code)['run_id']}/status", []
    while not (status := other.server.get(path))["terminal"]:
        secs += [run_secs(other) for _ in range(5)]
    assert status["status"] == "completed"
    return secs


def measure(backend: str, folder: Path, megabytes: int) -> dict[str, str]:
    (folder / "project").mkdir()
    certificate = folder / "project/site.pem"
    with (
        site(certificate) as ports,
        serving(folder / "sealed", ports, isolation=backend) as sealed,
        serving(folder / "open", ports, isolation=backend, allow_network=True) as unsealed,
    ):
        proxied, direct = sealed.session(), unsealed.session()
        proxied.grant(hosts=[NAME])
        for session in (proxied, direct):
            session.value(SET_UP % str(certificate))

        rows = {}
        for scheme, port in (("http", 80), ("https", 443)):
            urls = {proxied: f"{scheme}://{NAME}", direct: f"{scheme}://127.0.0.1:{ports[port]}"}
            secs: dict[tuple[Session, int], list[float]] = defaultdict(list)
            for _ in range(ROUNDS):
                for session, url in urls.items():
                    for size, times in ((megabytes, 1), (0, SMALL_REQUESTS)):
                        secs[session, size].append(
                            session.value(f"download({url!r}, {size}, {times})")
                        )
            ours, base = (megabytes / statistics.median(secs[each, megabytes]) for each in urls)
            rows[f"{scheme}: speed"] = f"{ours / base:.2f}x ({ours:,.0f}; {base:,.0f} MiB/s)"
            ours, base = (1000 * statistics.median(secs[each, 0]) / SMALL_REQUESTS for each in urls)
            rows[f"{scheme}: an empty request"] = f"{ours / base:.2f}x ({ours:.2f}; {base:.2f} ms)"

        others = {session: session.server.session() for session in urls}
        quiet = [run_secs(others[proxied]) for _ in range(QUIET_RUNS)]
        during = [
            runs_during(session, f"download({url!r}, {megabytes}, 5)", others[session])
            for session, url in urls.items()
        ]
        ours, base, alone = (1000 * statistics.median(each) for each in (*during, quiet))
        rows["Another session's run meanwhile"] = f"{ours / base:.2f}x ({ours:.1f}; {base:.1f} ms)"
        rows["The same, against no download"] = f"{ours / alone:.2f}x ({ours:.1f}; {alone:.1f} ms)"
        ours, base = (1000 * max(each) for each in during)
        rows["The slowest of those runs"] = f"{ours / base:.2f}x ({ours:.0f}; {base:.0f} ms)"
        return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.proxy", description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="the size of a download")
    megabytes = parser.parse_args().megabytes
    exit_on_stop_signals()
    columns = {}
    for backend in ("bubblewrap", "landlock"):
        with tempfile.TemporaryDirectory() as folder:
            columns[backend] = measure(backend, Path(folder), megabytes)
    print(f"| Through the proxy, against direct | {' | '.join(columns)} |\n| --- | --- | --- |")
    for name in columns["bubblewrap"]:
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")


if __name__ == "__main__":
    main()
