"""Slow file work holds up nobody else, can be cancelled, and is timed truly."""

import contextlib
import os
import socket
from urllib.parse import urlsplit

import psutil
import pytest

from ..support.runs import Gate, cancel, result
from ..support.server import notices, wait_for

# Sparse, so it takes no room, and far too long to be read to its end.
ENDLESS = "with open(path, 'w') as f: f.write('text\\n' * 5000); f.truncate(2**40)"
WRITES_FILES = f"""
import os; kept = 42
open(os.environ['EXEC_OUTPUT_DIR'] + '/small.txt', 'w').close()
path = os.environ['EXEC_OUTPUT_DIR'] + '/endless.txt'
{ENDLESS}
"""
SETTABLE_CLOCK = """
import datetime, pathlib
from jupyter_exec_agent.models import base

class Clock(datetime.datetime):
    @classmethod
    def now(cls, zone):
        hours = int(pathlib.Path({offset!r}).read_text() or 0)
        return datetime.datetime.now(zone) + datetime.timedelta(hours=hours)

base.datetime = Clock
"""


@pytest.fixture
def server(start_server):
    """Its own, as a fault would leave it busy for an hour."""
    started = start_server()
    yield started
    started.crash()


def readers(server, name):
    return sum(file.path.endswith(name) for file in psutil.Process(server.process.pid).open_files())


@contextlib.contextmanager
def pending_call(server, request, body=""):
    """A call whose caller hangs up at the end of the block."""
    method, path = request.split()
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as connection:
        head = f"{method} /exec-agent/v1{path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        head += f"Authorization: token {server.token}\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        connection.setblocking(False)
        yield connection


def test_slow_searches_and_reads_hold_up_nobody_and_stop_with_their_callers(server):
    first = server.session()
    first.run(f"path = 'endless.txt'\n{ENDLESS}\nopen('small.txt', 'w').write('needle')")
    # More of each than asyncio's own pool has threads, on a machine of up to eight cores.
    count = min(12, os.cpu_count() + 4)
    with contextlib.ExitStack() as calls:
        slow = [
            calls.enter_context(pending_call(server, *call))
            for call in [
                ("GET /search?pattern=needle&glob=endless.txt",),
                ("POST /tools/read_file", '{"path": "endless.txt"}'),
            ]
            for _ in range(count)
        ]
        wait_for(lambda: readers(server, "endless.txt") == len(slow), 15)

        assert server.get("/info")["enabled"]
        run = server.session().run("echo 1 > $EXEC_OUTPUT_DIR/a.txt", language="shell")
        assert len(run["attachments"]) == 1
        assert len(server.get("/search", pattern="needle", glob="small.txt")["matches"]) == 1
        assert server.post("/tools/read_file", path="small.txt")["text"] == "needle"
        for connection in slow[count:]:
            with pytest.raises(BlockingIOError):  # it has not been answered yet
                connection.recv(1)
    wait_for(lambda: not readers(server, "endless.txt"))


def test_a_search_gives_up_in_a_file_that_has_no_end(server):
    server.session().run(f"path = 'endless.txt'\n{ENDLESS}")
    reply = server.http.get("/search", params={"pattern": "needle"})
    assert (reply.status_code, "too long" in reply.text) == (400, True)


def test_the_hashing_of_a_huge_attachment_ends_with_a_cancel_or_the_timeout(server):
    session = server.session()
    job = session.job(WRITES_FILES)
    wait_for(lambda: readers(server, "endless.txt"))
    cancelled = cancel(server, job)
    assert (cancelled["status"], cancelled["state_lost"]) == ("cancelled", False)

    timed = session.run(WRITES_FILES, timeout_secs=3)
    assert timed["status"] == "completed"
    assert timed["duration_ms"] >= 3000

    for run in (cancelled, timed):
        assert [os.path.basename(file["path"]) for file in run["attachments"]] == ["small.txt"]
        assert notices(run) == ["attachment_skipped"]
        assert "endless.txt" in run["notices"][0]["message"]
    assert session.run("os.path.getsize(path)")["result"] == 2**40


def test_a_huge_attachment_does_not_hold_up_recovery_from_a_crash(server):
    job = server.session().job(WRITES_FILES)
    wait_for(lambda: readers(server, "endless.txt"))
    server.crash()
    recovered = result(server.start(), job)
    assert recovered["error"]["type"] == "ServerCrashed"
    assert (len(recovered["attachments"]), notices(recovered)) == (1, ["attachment_skipped"])


def test_durations_are_true_when_the_clock_is_set(server):
    offset = server.home / "offset"
    offset.write_text("0")
    server.stop()
    config = server.home / "config/jupyter_server_config.py"
    config.write_text(SETTABLE_CLOCK.format(offset=str(offset)))
    session = server.start().session()
    for hours in (-5, 5):
        gate = Gate(server)
        job = session.job(gate.code)
        gate.reached()
        offset.write_text(str(hours))
        running = result(server, job, 0)
        gate.open()
        assert 0 <= running["duration_ms"] <= result(server, job)["duration_ms"] < 3_600_000
