"""A kernel is confined or stopped, whatever the server's kernel manager does."""

from pathlib import Path

import pytest

from ..support.account import denial
from ..support.runs import kernel_processes
from ..support.server import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory, require):
    require("bubblewrap")
    path = str(Path(__file__).parent)
    config = {"ServerApp": {"kernel_manager_class": "custom_kernel_manager.CustomKernelManager"}}
    started = Server(tmp_path_factory.mktemp("server"), config=config, env={"PYTHONPATH": path})
    yield started.start()
    started.stop()


def test_a_kernel_is_confined_whatever_its_connection_file_is_called(server):
    (server.root / "behaviour").write_text("")
    session = server.session()
    assert denial(session.run("open('../behaviour', 'a')"))
    session.close()


@pytest.mark.parametrize("behaviour", ["own provisioner", "own command"])
def test_a_kernel_that_the_manager_started_unconfined_is_stopped(server, behaviour):
    (server.root / "behaviour").write_text(behaviour)
    server.workspace.mkdir(exist_ok=True)
    ran = server.home / "ran"
    (server.workspace / "ipykernel_launcher.py").write_text(f"open({str(ran)!r}, 'w')")
    reply = server.http.post("/sessions", json={"name": "refused"})
    assert (reply.status_code, reply.json()["code"]) == (503, "isolation_unavailable")
    assert server.http.get("/sessions/refused").status_code == 404
    assert server.get(f"{server.url}api/kernels") == []
    assert not kernel_processes(server)
    assert not ran.exists()
