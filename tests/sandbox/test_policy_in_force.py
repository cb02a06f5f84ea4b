"""What is recorded, shown and told is the policy that a kernel really has."""

import os
import socket
import tempfile
from pathlib import Path

import pytest

from jupyter_exec_agent.sandbox.launcher import landlock_abi

from ..support.account import account, denial, succeeded
from ..support.runs import kernel_processes
from ..support.server import Server


@pytest.fixture(scope="module")
def changed(tmp_path_factory, require):
    require("bubblewrap")
    path = os.pathsep.join([str(Path(__file__).parent), os.environ["PYTHONPATH"]])
    config = {"ServerApp": {"kernel_manager_class": "changed_manager.Changed"}}
    server = Server(tmp_path_factory.mktemp("changed"), config=config, env={"PYTHONPATH": path})
    yield server.start()
    server.stop()


def test_a_kernel_is_confined_whatever_its_connection_file_is_called(changed):
    (changed.root / "behaviour").write_text("")
    session = changed.session()
    assert denial(session.run("open('../behaviour', 'a')"))
    session.close()


@pytest.mark.parametrize("behaviour", ["own provisioner", "own command"])
def test_a_kernel_that_the_manager_started_unconfined_is_stopped(changed, behaviour):
    (changed.root / "behaviour").write_text(behaviour)
    changed.workspace.mkdir(exist_ok=True)
    ran = changed.home / "ran"
    (changed.workspace / "ipykernel_launcher.py").write_text(f"open({str(ran)!r}, 'w')")
    reply = changed.http.post("/sessions", json={"name": "refused"})
    assert (reply.status_code, reply.json()["code"]) == (503, "isolation_unavailable")
    assert changed.http.get("/sessions/refused").status_code == 404
    assert changed.get(f"{changed.url}api/kernels") == []
    assert not kernel_processes(changed)
    assert not ran.exists()


@pytest.mark.skipif(landlock_abi() < 9, reason="an older Landlock does not stop it, as documented")
@pytest.mark.parametrize("parent", ["/tmp", "/dev/shm"])
def test_a_socket_in_a_project_under_a_temporary_folder_cannot_be_reached(
    start_server, require, parent
):
    require("bubblewrap")
    connect = "import socket; socket.socket(socket.AF_UNIX).connect({!r})"
    with (
        tempfile.TemporaryDirectory(dir=parent) as root,
        socket.socket(socket.AF_UNIX) as listening,
    ):
        listening.bind(f"{root}/s")
        listening.listen()
        server = start_server(root=Path(root), isolation="bubblewrap")
        session = server.session()
        refused = session.run(connect.format(f"{root}/s"))
        assert refused["error"]["type"] == "PermissionError"
        own = "import multiprocessing\nwith multiprocessing.Manager() as manager: manager.list()"
        succeeded(session.run(own))  # a socket in $TMPDIR
        session.close()
        server.stop()


def told(server):
    return server.http.get("/briefing").text.split("## Create")[0]


@pytest.mark.parametrize(
    ("isolation", "settings", "writes_project"),
    [
        ("bubblewrap", {"sandbox_dir": "."}, True),
        ("bubblewrap", {"write_paths": ["~/results"], "read_paths": ["~/datasets"]}, False),
        ("landlock", {"write_paths": ["."]}, True),
        ("none", {}, True),
    ],
)
def test_the_briefing_says_read_only_only_of_a_project_that_is(
    require, isolation, settings, writes_project
):
    if isolation != "none":
        require(isolation)
    with account(isolation) as made, made.server(**settings) as server:
        run = server.session().run(f"open('{server.root}/data.csv', 'a').close()")
        assert (run["status"] == "completed") == writes_project
        assert ("read-only" in told(server)) == (not writes_project)
        if isolation != "none":
            gaps = " ".join(server.get("/info")["isolation"]["not_stopped"])
            assert ("hanging the project" in gaps or "everything in" in gaps) == writes_project
        if not writes_project:
            assert f"write in `{made.home}/results`" in told(server)
            assert f"read `{made.home}/datasets`" in told(server)


def test_a_stopped_session_shows_what_its_next_run_will_have(require):
    require("bubblewrap")
    with account("bubblewrap") as made:
        with made.server() as server:
            server.session(name="open").run("1")
            closed = server.session()
            closed.close()
        with made.server(allow_network=True) as server:
            listed = {each["state"]: each for each in server.get("/sessions")["sessions"]}
            assert listed["stopped"]["isolation"] == server.get("/info")["isolation"]
            assert listed["closed"]["isolation"] == closed.created["isolation"]
            assert server.get("/sessions/open")["isolation"]["network"] is True
            [notice] = server.post("/sessions/open/runs", code="2")["notices"]
            assert "network off" in notice["message"]
            assert "network on" in notice["message"]
        with made.server() as server:
            assert server.get("/sessions/open")["isolation"]["network"] is False
            assert server.call("DELETE", "/sessions/open")["isolation"]["network"] is True


def test_the_briefing_follows_the_settings_on_time_variables_and_running_at_all(start_server):
    server = start_server(max_wall_secs=8, local_python_mode="subprocess", enabled=False)
    briefing = server.http.get("/briefing").text
    assert "stopped after 8 s" in briefing
    assert "turned off" in briefing
    for untrue in ("variables persist", "still there", "keeps the variables"):
        assert untrue not in briefing
