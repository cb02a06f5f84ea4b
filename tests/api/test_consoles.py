"""Jupyter's own sessions API, called as Lab calls it for the console of an agent's session."""

import uuid

import pytest

from ..support.console import Console
from ..support.server import notices, wait_for


def open_console(server, folder, kernel):
    model = {"path": f"{folder}/{uuid.uuid4()}", "type": "console", "name": "Console"}
    return server.http.post(f"{server.url}api/sessions", json={**model, "kernel": kernel})


def jupyter_sessions(server):
    return server.http.get(f"{server.url}api/sessions").json()


@pytest.mark.parametrize("asked_by", ["name", "id"])
def test_a_console_whose_kernel_died_gets_the_sessions_next_kernel(server, session, asked_by):
    old = session.created["kernel_id"]
    session.run("import os; os._exit(1)")
    wait_for(lambda: server.http.get(f"{server.url}api/kernels/{old}").status_code == 404)

    wanted = {"name": {"name": "python3"}, "id": {"id": old}}[asked_by]
    kernel_id = open_console(server, f"agent-console-{session.id}", wanted).json()["kernel"]["id"]
    assert kernel_id == server.get(session.path)["kernel_id"]

    console = Console(server, kernel_id)
    console.run("x = 21")
    console.leave()
    run = session.run("x * 2")
    assert run["result"] == 42
    assert "human_activity" in notices(run)


def test_asking_for_another_kind_of_kernel_keeps_the_sessions(server, session):
    session.run("x = 1")
    kernel_id = session.created["kernel_id"]
    console = open_console(server, f"agent-console-{session.id}", {"id": kernel_id}).json()
    changed = server.http.patch(
        f"{server.url}api/sessions/{console['id']}", json={"kernel": {"name": "python3"}}
    )
    assert changed.json()["kernel"]["id"] == kernel_id
    assert session.run("x")["result"] == 1


def test_the_console_of_a_closed_or_deleted_session_gets_no_kernel(server):
    session = server.session()
    session.close()
    before = jupyter_sessions(server)
    assert open_console(server, f"agent-console-{session.id}", {"name": "python3"}).is_error
    server.call("DELETE", f"{session.path}/record")
    assert open_console(server, f"agent-console-{session.id}", {"name": "python3"}).is_error
    assert jupyter_sessions(server) == before


def test_any_other_console_gets_an_ordinary_kernel(server, session):
    console = open_console(server, "agent-console-notes", {"name": "python3"}).json()
    assert console["kernel"]["id"] != session.created["kernel_id"]
    assert server.http.delete(f"{server.url}api/sessions/{console['id']}").is_success
