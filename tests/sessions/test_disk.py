"""The disk fills up, or someone else deletes or edits our files."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path

import nbformat
import pytest

from ..support.runs import cell_ids, cell_ids_on_disk, notebook_file, refusal, result, runs
from ..support.server import Server, notices, wait_for


@pytest.fixture
def small_disk_server(tmp_path):
    """A server whose record is on a small disk of its own, which no other process sees."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=12m tmpfs "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(disk)]
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode:
        pytest.skip("user namespaces are off: sudo sysctl kernel.unprivileged_userns_clone=1")
    server = Server(tmp_path, state_dir=str(disk / "state"), history_max_bytes=2**30).start(prefix)
    server.disk = Path(f"/proc/{server.process.pid}/root{disk}")
    assert shutil.disk_usage(server.disk).total == 12 * 2**20
    yield server
    server.stop()


@pytest.mark.integration
@pytest.mark.needs("unshare", "util-linux")
def test_on_a_full_disk_no_code_runs_unrecorded_and_room_can_be_made(small_disk_server):
    server = small_disk_server
    greedy, session = server.session(), server.session()
    greedy.value("import os; data = os.urandom(11 * 2**20)")
    refused = refusal(server, "POST", f"{greedy.path}/checkpoints")
    assert (refused["code"], "too full" in refused["message"]) == ("storage_unavailable", True)
    greedy.value("del data")
    greedy.checkpoint()

    run = greedy.run("for _ in range(20): print('x' * 2**20)")
    assert (run["status"], notices(run)) == ("completed", ["record_incomplete"])

    replies, path = [session.run("ran = 0")], f"{session.path}/runs"
    while (reply := server.http.post(path, json={"code": "ran += 1 # " + "x" * 5000})).is_success:
        replies.append(reply.json())
        assert len(replies) < 1000
    assert (reply.status_code, reply.json()["code"]) == (503, "storage_unavailable")
    assert "full" in reply.json()["message"]
    assert all(
        run["status"] == "completed" or "did not run" in str(run["error"]) for run in replies
    )

    greedy.close()
    server.call("DELETE", f"{greedy.path}/record")

    assert cell_ids(session.notebook()) == [run["run_id"] for run in replies]
    assert [result(server, run) for run in replies] == replies
    assert session.run("ran")["result"] == sum(run["status"] == "completed" for run in replies[1:])
    copy = shutil.copytree(server.disk / "state", server.home / "copy")
    with closing(sqlite3.connect(copy / "record.db")) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_deleted_notebook_is_written_again_in_full(session):
    ids = [session.run("1")["run_id"]]
    wait_for(lambda: cell_ids_on_disk(session) == ids)
    notebook_file(session).unlink()
    ids.append(session.run("2")["run_id"])
    wait_for(lambda: cell_ids_on_disk(session) == ids)


def test_a_persons_edit_is_kept_as_a_copy_and_the_record_stays_whole(server, session):
    ids = [session.run("'original'")["run_id"]]
    wait_for(lambda: cell_ids_on_disk(session) == ids)
    file = notebook_file(session)
    edited = nbformat.read(file, 4)
    edited.cells[-1] = nbformat.v4.new_markdown_cell("My own note")

    def copies():
        return [copy.read_text() for copy in file.parent.glob(f"{file.stem}.edited-*")]

    draft = file.with_name("draft")  # as an editor saves a read-only file
    draft.write_text(json.dumps(edited))
    draft.replace(file)
    ids += [session.run(str(n))["run_id"] for n in range(5)]

    assert "My own note" in wait_for(copies)[0]
    wait_for(lambda: cell_ids_on_disk(session) == ids)
    assert len(copies()) == 1
    assert "My own note" not in file.read_text()


def removed(folder):
    """It can take a second try while a warm kernel starts there."""
    shutil.rmtree(folder, ignore_errors=True)
    return not folder.exists()


@pytest.mark.parametrize("isolation", ["bubblewrap", "landlock", "none"])
def test_a_deleted_workspace_is_made_again_and_can_be_written(start_server, isolation):
    server = start_server(isolation=isolation, warm_kernels=1)
    session = server.session()
    ids = [session.run("x = 1")["run_id"]]
    wait_for(lambda: cell_ids_on_disk(session) == ids)
    for folder in (server.workspace, server.root / "agent-notebooks"):
        wait_for(partial(removed, folder))

    run = session.run("open('new.txt', 'w').close(); 'x' in globals()")

    assert run["status"] == "completed"
    assert (server.workspace / "new.txt").exists()
    assert notices(run) == ([] if run["result"] else ["fresh_kernel"])
    wait_for(lambda: cell_ids_on_disk(session) == [*ids, run["run_id"]])


def test_a_second_server_on_one_root_is_refused_until_the_first_has_gone(start_server, tmp_path):
    shared = {"root": tmp_path / "project", "state_dir": str(tmp_path / "state")}
    first = start_server(**shared)
    session = first.session(name="work")
    session.run("x = 1")
    second = start_server(**shared)

    refused = refusal(second, "POST", "/sessions")
    assert (refused["status"], refused["code"]) == (503, "storage_unavailable")
    assert "Another Jupyter server" in refused["message"]
    assert session.run("x")["result"] == 1
    replies = runs(session)

    first.stop()
    assert second.get("/sessions/work/runs")["runs"] == replies[::-1]

    second.post("/sessions/work/runs", code="1")
    shutil.rmtree(tmp_path / "state")
    assert "deleted" in refusal(second, "POST", "/sessions/work/runs", code="1")["message"]
