"""Granted folders, for which a real kernel is replaced, on both back ends."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from jupyter_exec_agent.sandbox.confinement import Confinement
from jupyter_exec_agent.sandbox.policy import GrantedPaths
from jupyter_exec_agent.settings import ExecAgentSettings, Paths

from ..support.refusals import refused
from ..support.replies import notice
from ..support.server import notices, stored, wait_for

pytestmark = pytest.mark.integration


@pytest.fixture
def shelf(tmp_path):
    (tmp_path / "shelf").mkdir()
    (tmp_path / "shelf/a.txt").write_text("shown")
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret/a.txt").write_text("hidden")
    return tmp_path / "shelf"


def read(path):
    return f"open({str(path)!r}).read()"


def write(path):
    return f"import pathlib; pathlib.Path({str(path)!r}).write_text('new')"


def test_a_folder_opens_and_closes_again_and_the_variables_come_along(agent, shelf):
    server = agent.server
    agent.saved_after(agent.run("rows = [1, 2]; stream = (n for n in rows)"))
    denial = notice(agent.run(read(shelf / "a.txt")), "sandbox_denied")
    assert f'session_id="{agent.id}", read=["{shelf}/a.txt"]' in denial

    asked = agent.ask(read=[os.path.relpath(shelf, server.root)])
    assert asked["read"] == [str(shelf)]
    assert "stream" in asked["kernel_warning"]
    request = server.decide(asked)
    assert [each["name"] for each in request["restore"]["missing"]] == ["stream"]
    run = agent.run(f"[rows, {read(shelf / 'a.txt')}]")
    assert (run["result"], notices(run)) == ([[1, 2], "shown"], ["access_decided"])
    assert "stream" in notice(run, "access_decided")
    denial = notice(agent.run(write(shelf / "b.txt")), "sandbox_denied")
    assert f'write=["{shelf}"]' in denial
    for other in (server.session(), agent.fork()):
        assert other.run(read(shelf / "a.txt"))["status"] == "failed"
        other.close()

    writing = agent.grant(write=[str(shelf)])
    agent.value(write(shelf / "b.txt"))
    assert (shelf / "b.txt").read_text() == "new"

    agent.value(f"held = open({str(shelf / 'a.txt')!r})")
    server.revoke(writing)
    assert agent.run(write(shelf / "c.txt"))["status"] == "failed"
    server.revoke(request)
    run = agent.run(read(shelf / "a.txt"))
    assert run["status"] == "failed"
    assert str(shelf) in notice(run, "access_revoked")
    assert agent.value("rows") == [1, 2]
    assert server.get(f"{agent.path}/verification")["verified"]


def test_running_code_is_not_cut_short_and_a_queued_run_gets_the_new_kernel(agent, shelf):
    server, gate = agent.server, agent.server.workspace / f"gate-{agent.id}"
    waiting = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.01)\n"
    job = agent.job(f"{waiting}late = 7")
    request = agent.grant(read=[str(shelf)])
    assert (notices(request), request["restore"]) == (["access_waiting"], None)
    gate.touch()
    assert server.get(f"/runs/{job['run_id']}", wait_secs=60)["status"] == "completed"
    assert agent.value(f"[late, {read(shelf / 'a.txt')}]") == [7, "shown"]
    request = server.get(f"/access-requests/{request['request_id']}")
    assert (notices(request), "late" in request["restore"]["restored"]) == ([], True)

    gate.unlink()
    job = agent.job(waiting)
    (revocation,) = server.revoke(request)
    assert revocation["held_by_runs"] == [job["run_id"]]
    gate.touch()
    server.get(f"/runs/{job['run_id']}", wait_secs=60)
    assert agent.run(read(shelf / "a.txt"))["status"] == "failed"
    assert agent.value("late") == 7


def test_a_folder_that_was_made_anew_opens_again_without_the_person(agent, shelf):
    agent.value("x = 1")
    agent.grant(read=[str(shelf)])
    shelf.rename(shelf.with_name("was"))
    shelf.mkdir()
    (shelf / "b.txt").write_text("newer")
    assert f'read=["{shelf}"]' in notice(agent.run(read(shelf / "b.txt")), "sandbox_denied")
    assert agent.ask(read=[str(shelf)], wait_secs=120)["status"] == "approved"
    assert agent.value(f"[x, {read(shelf / 'b.txt')}]") == [1, "newer"]


def test_the_advice_fits_what_the_code_tried(agent, shelf):
    assert "read=" not in notice(agent.run(read(shelf / "typo.txt")), "sandbox_denied")
    for code in (write(shelf / "new.txt"), f"!cp /etc/hosts {shelf}/new.txt"):
        assert f'write=["{shelf}"]' in notice(agent.run(code), "sandbox_denied")


def test_a_symlink_that_is_swapped_in_widens_nothing(agent, shelf):
    def swap():
        shelf.rename(shelf.with_name("was"))
        shelf.symlink_to("secret")

    def swap_back():
        shelf.unlink()
        shelf.with_name("was").rename(shelf)

    for path in (shelf, shelf / "a.txt"):
        asked = agent.ask(read=[str(path)])
        swap()
        assert agent.server.decide(asked)["status"] == "failed"
        swap_back()
        assert "symlink" in notice(agent.run("1"), "access_decided")

    shelf.with_name("link").symlink_to("shelf")
    assert agent.grant(read=[str(shelf.with_name("link"))])["read"] == [str(shelf)]
    assert agent.value(read(shelf / "a.txt")) == "shown"
    swap()
    assert agent.run("import os; os._exit(1)")["state_lost"]
    for folder in (shelf, shelf.with_name("secret")):
        assert agent.run(read(folder / "a.txt"))["status"] == "failed"


def test_a_swap_while_the_kernel_starts_keeps_it_from_starting(confined, shelf, tmp_path):
    settings = ExecAgentSettings(isolation=confined.backend)
    confinement = Confinement(settings, Paths.of(settings, confined.root))
    policy = confinement.policy(sys.executable, GrantedPaths(read=frozenset([shelf / "a.txt"])))

    def cat(private):
        private.mkdir()
        argv, env = ["cat", str(shelf / "a.txt")], {"HOME": str(private), "PATH": os.defpath}
        command = confinement.wrap(replace(policy, write=()), argv, env, private, private)
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert cat(tmp_path / "first").stdout == "shown"
    shelf.rename(shelf.with_name("was"))
    shelf.symlink_to("secret")
    swapped = cat(tmp_path / "second")
    assert (swapped.stdout, "was replaced" in swapped.stderr) == ("", True)


def test_a_grant_of_the_whole_project_leaves_out_what_the_persons_tools_run(agent):
    root = agent.server.root
    for name in ("src/a.py", ".git/hooks/pre-commit", "env/pyvenv.cfg", "top.txt"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("old")
    agent.grant(write=["."], read=[".git"])
    for name in ("src/a.py", "src/new.py", "top.txt"):
        agent.value(write(root / name))
    assert agent.value(read(root / ".git/hooks/pre-commit")) == "old"
    for name in (".git/hooks/pre-commit", ".envrc", "env/pyvenv.cfg", "agent-notebooks/x.ipynb"):
        assert agent.run(write(root / name))["status"] == "failed"


def test_revoking_a_project_grant_narrows_every_session_and_stores_no_env(agent, shelf):
    server = agent.server
    earlier = server.session()
    earlier.value("x = 1")
    request = agent.grant("project", read=[str(shelf)])
    assert request["restore"] is None
    assert notices(agent.run(read(shelf / "a.txt"))) == ["access_decided"]

    # A session that was running gets it by asking, and the person is not asked again.
    again = earlier.ask(read=[str(shelf)], wait_secs=120)
    assert (again["status"], again["grant_ids"]) == ("approved", [])
    later = server.session(env={"KEY": "hush-" + "value"})
    later.value("import os; x = 1; key = os.environ['KEY']")
    assert [each.value(read(shelf / "a.txt")) for each in (earlier, later)] == ["shown"] * 2

    server.revoke(request)
    for session in (earlier, later):
        assert session.run(read(shelf / "a.txt"))["status"] == "failed"
        assert session.value("x") == 1
        session.close()
    assert later.checkpoints() == []
    assert not any(b"hush-value" in data for data in stored(server.home / "data"))


def test_variables_that_cannot_be_saved_keep_the_kernel_unless_it_must_narrow(start_sealed, shelf):
    with start_sealed(history_max_bytes=100_000) as server:
        session = server.session()
        session.value("import os; big = os.urandom(1_000_000)")
        request = session.grant(read=[str(shelf)])
        assert notices(request) == ["not_restored"]
        assert session.value("len(big)") == 1_000_000
        session.value("del big")
        assert session.ask(read=[str(shelf)], wait_secs=120)["restore"]
        session.value(f"big = os.urandom(1_000_000); {read(shelf / 'a.txt')}")

        server.revoke(request)
        run = session.run(read(shelf / "a.txt"))
        assert run["status"] == "failed"
        assert {"fresh_kernel", "access_revoked"} <= set(notices(run))


def test_a_restart_from_jupyter_keeps_the_grants(agent, shelf):
    server = agent.server
    agent.grant(read=[str(shelf)], hosts=["data.example.test"])
    agent.value("x = 1")
    kernel_id = server.get(agent.path)["kernel_id"]
    server.http.post(f"{server.url}api/kernels/{kernel_id}/restart").raise_for_status()
    wait_for(lambda: agent.run("x")["error"]["type"] == "NameError")
    assert agent.value(read(shelf / "a.txt")) == "shown"
    download = "import urllib.request; urllib.request.urlopen('http://data.example.test/').status"
    assert agent.value(download) == 200


def test_what_can_never_be_granted_is_refused_at_once(confined):
    (confined.root / ".vscode").mkdir(exist_ok=True)
    (confined.root / "to-record").symlink_to(confined.home / "data/exec-agent")
    for argument, path, cause in (
        ("read", confined.home / "runtime", "secrets"),
        ("read", "to-record", "record"),
        ("read", "/", "whole machine"),
        ("read", "/proc/self", "processes"),
        ("write", "agent-notebooks", "record"),
        ("write", "..", "record"),
        ("write", ".vscode", "run or obey"),
        ("write", Path(sys.prefix, "lib"), "server's own code"),
        ("write", "/etc", "it holds"),
    ):
        session = confined.session()
        body = {"reason": "Please.", argument: [str(path)]}
        reply = confined.http.post(f"{session.path}/access-requests", json=body)
        assert cause in refused(reply, 403, "forbidden")
        session.close()
