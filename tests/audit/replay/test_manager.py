"""The server's replays: their progress, their bounded reply, and their processes."""

import contextlib

import psutil

from ...support.server import wait_for
from .reports import outcomes

WAITS_IN_A_REPLAY = "import os, time\ntime.sleep(999 * ('replay-' in os.getcwd()))"


def replay_processes(server):
    """The processes of the server's replays."""
    for process in server.descendants():
        with contextlib.suppress(psutil.Error):
            if "jupyter_exec_agent.audit.replay.worker" in process.cmdline():
                return [process, *process.children(recursive=True)]
    return []


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_the_server_replays_a_session_and_bounds_its_reply(server, session):
    assert server.http.get(f"{session.path}/replay").status_code == 404
    session.run("kept = 1")
    for _ in range(30):
        session.run("import os\nfor _ in range(30): print(os.urandom(100).hex())")
    started = server.http.post(f"{session.path}/replay")
    assert (started.status_code, started.json()["status"]) == (202, "running")
    reply = server.http.get(f"{session.path}/replay", params={"wait_secs": 100})
    report = reply.json()
    assert (report["status"], report["reproduced"]) == ("completed", False), report
    assert (report["same"], report["differs"], report["done"]) == (1, 30, 31)
    assert len(reply.content) < 36 * 1024
    assert set(outcomes(report)) == {"differs"}
    assert len(report["cells"]) + report["cells_omitted"] == 31
    assert session.run("kept")["result"] == 1
    assert server.get(session.path)["run_count"] == 32


def test_a_replay_shows_its_progress_is_joined_and_is_cancelled(server, session):
    session.run("1")
    session.run(WAITS_IN_A_REPLAY)
    server.post(f"{session.path}/replay")
    wait_for(lambda: server.get(f"{session.path}/replay")["done"] == 1)
    assert server.post(f"{session.path}/replay")["done"] == 1
    processes = replay_processes(server)
    assert len(processes) > 1
    report = server.call("DELETE", f"{session.path}/replay")
    assert (report["status"], report["reproduced"], report["total"]) == ("cancelled", False, 2)
    wait_for(lambda: all(map(is_gone, processes)))


def test_a_replay_does_not_outlive_a_server_that_is_killed(start_server, tmp_path):
    server = start_server(env={"TMPDIR": str(tmp_path)})
    session = server.session()
    session.run("1")
    session.run(WAITS_IN_A_REPLAY)
    server.post(f"{session.path}/replay")
    wait_for(lambda: server.get(f"{session.path}/replay")["done"] == 1)
    processes = replay_processes(server)
    assert [*tmp_path.glob("replay-*")]
    server.crash()
    wait_for(lambda: all(map(is_gone, processes)))
    assert not [*tmp_path.glob("replay-*")]
