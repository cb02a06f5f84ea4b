"""Which Jupyter server the stdio bridge uses, and when it starts one."""

import contextlib
import json
import os
import signal
import socket
from unittest import mock

import httpx2
import psutil
import pytest
from jupyter_server.auth import passwd

from jupyter_exec_agent.cli.project_server import ProjectServer

from ..support.bridge import Bridge
from ..support.runs import Gate
from ..support.server import Server, wait_for

pytestmark = pytest.mark.integration


@pytest.fixture
def owner(tmp_path):
    """A person's account and their Jupyter, which is not started yet."""
    server = Server(tmp_path.resolve(), max_sessions=7)
    del server.env["JUPYTER_TOKEN"]  # an MCP client does not pass it on
    yield server
    if server.process:
        server.stop()


def start_with_token(server):
    server.config["IdentityProvider"] = {"token": server.token}
    return server.start()


def live_servers(server):
    """The runtime files of the account's running servers."""
    found = [json.loads(file.read_text()) for file in server.home.glob("runtime/jpserver-*.json")]
    return [info for info in found if is_alive(info["pid"])]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def write_runtime_file(server, name, **info):
    (server.home / "runtime").mkdir(exist_ok=True)
    (server.home / f"runtime/jpserver-{name}.json").write_text(json.dumps(info))


def second_server(owner, root):
    """Another Jupyter of the same account."""
    other = Server(owner.home / "other-home", root=root)
    other.env["JUPYTER_RUNTIME_DIR"] = owner.env["JUPYTER_RUNTIME_DIR"]
    (other.home / "runtime").symlink_to(owner.home / "runtime")
    return other


def chosen_url(env, project):
    """The server that a bridge would use, found without the cost of starting one."""
    with (
        mock.patch.dict(os.environ, env, clear=True),
        contextlib.closing(ProjectServer(project)) as project_server,
    ):
        return project_server.upstream().url


def project_of(bridge):
    lines = bridge.call("execution_env_info").splitlines()
    return next(line for line in lines if "project" in line).rstrip(".")


def test_it_follows_the_owners_server_over_a_restart_and_uses_no_other(owner, request):
    start_with_token(owner)
    above = second_server(owner, owner.home).start()
    request.addfinalizer(above.stop)
    with Bridge(owner.env, owner.root) as bridge:
        bridge.initialize()
        bridge.call("execute_python", code="x = 1", sessionId="kept")
        owner.stop()
        assert bridge.call("execution_session_list").startswith("server_unreachable")
        above.stop()
        assert bridge.call("execution_session_list").startswith("server_unreachable")
        assert live_servers(owner) == []
        assert bridge.answer(bridge.send("tools/list"))["result"]["tools"]

        owner.token = "another-token"
        owner.config["ExecAgentApp"]["allow_network"] = True
        start_with_token(owner)
        assert "kept" in bridge.call("execution_session_list")
        assert "notice fresh_kernel" in bridge.call("execute_python", code="x", sessionId="kept")
        tools = bridge.answer(bridge.send("tools/list"))["result"]["tools"]
        assert any(tool["annotations"]["openWorldHint"] for tool in tools)


def test_bridges_share_one_server_until_the_last_has_gone(owner):
    (owner.home / "config/jupyter_server_config.json").write_text(json.dumps(owner.config))
    with Bridge(owner.env, owner.root) as one, Bridge(owner.env, owner.root) as two:
        one.initialize()
        two.initialize()
        [shared] = live_servers(owner)
        starter, joiner = (one, two) if shared["token"] in one.stderr() else (two, one)
        joiner.call("execution_session_create", name="work")
        gate = Gate(owner)
        job = joiner.call("execution_run_background", session_id="work", code=gate.code + "6 * 7")
        gate.reached()

        starter.kill_tree()
        with Bridge(owner.env, owner.root) as third:
            third.initialize()
            assert third.leave() == 0
        gate.open()
        result = joiner.call("execution_job_result", job_id=job.split()[0], wait_secs=60)
        assert "result:\n42\n" in result
        assert live_servers(owner) == [shared]

        os.kill(shared["pid"], signal.SIGKILL)
        wait_for(lambda: not is_alive(shared["pid"]))
        (owner.home / f"runtime/jpserver-{shared['pid']}.json").unlink()
        assert "work" in joiner.call("execution_session_list")
        [shared] = live_servers(owner)

        joiner.process.kill()
        joiner.process.wait()
    wait_for(lambda: not is_alive(shared["pid"]))
    assert not list(owner.home.glob("runtime/jpserver-*.json"))


def test_it_starts_its_own_beside_other_projects_and_stale_files(owner, server):
    # Its server must have a token and serve the project, whatever the configuration says.
    config = owner.config | {
        "PasswordIdentityProvider": {"token": "", "hashed_password": passwd("pw")},
        "FileContentsManager": {"root_dir": str(server.root)},
    }
    (owner.home / "config/jupyter_server_config.json").write_text(json.dumps(config))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        theirs = {"url": server.url, "token": server.token, "pid": server.process.pid}
        ours = {"root_dir": str(owner.root), "pid": os.getpid(), "port": port}
        write_runtime_file(owner, "other-project", **theirs, root_dir=str(server.root))
        write_runtime_file(owner, "password", **theirs | {"token": ""}, root_dir=f"{owner.root}-2")
        write_runtime_file(
            owner, "reused-pid", **ours, url=f"http://127.0.0.1:{port}/", token="old"
        )
        write_runtime_file(owner, "reused-port", **ours, url=server.url, token=server.token)
        (owner.home / "runtime/jpserver-damaged.json").write_text("[")
        env = owner.env | {"JUPYTER_URL": server.url, "JUPYTER_TOKEN": server.token}
        with Bridge(env, server.root, "--root-dir", owner.root) as bridge:
            bridge.initialize()
            assert str(owner.root) in project_of(bridge)

            # No owner's settings are at stake, so it replaces its own server after a crash.
            (owner.home / "runtime/jpserver-damaged.json").unlink()
            known = (os.getpid(), server.process.pid)
            [own] = [info["pid"] for info in live_servers(owner) if info["pid"] not in known]
            os.kill(own, signal.SIGKILL)
            wait_for(lambda: not is_alive(own))
            assert str(owner.root) in project_of(bridge)
    wait_for(lambda: all(info["pid"] in known for info in live_servers(owner)))


def test_a_server_above_the_project_is_used_also_through_a_symlink(server, tmp_path):
    project = server.root / "analyses" / "penguins"
    project.mkdir(parents=True, exist_ok=True)
    (tmp_path / "link").symlink_to(server.root)
    with Bridge(server.env, tmp_path, "--root-dir", "link/analyses/penguins") as bridge:
        instructions = bridge.initialize()
        assert server.url in instructions
        assert str(project) in instructions


def test_a_password_alone_gets_a_remedy_that_works(owner, cli):
    owner.config["PasswordIdentityProvider"] = {"hashed_password": passwd("pw")}
    owner.start()
    with Bridge(owner.env, owner.root) as bridge:
        assert bridge.leave() == 2
        assert "password" in bridge.stderr()
        assert "Restart that Jupyter with JUPYTER_TOKEN" in bridge.stderr()
    listing = cli("sessions", env=owner.env, cwd=owner.root)
    assert "Restart that Jupyter with JUPYTER_TOKEN" in listing.stderr

    owner.stop()
    env = dict(owner.env)
    owner.env["JUPYTER_TOKEN"] = owner.token
    owner.start()
    assert chosen_url(env, owner.root) == owner.url
    form = {"password": "pw", "_xsrf": "x"}
    login = httpx2.post(f"{owner.url}login", data=form, cookies={"_xsrf": "x"}, trust_env=False)
    assert login.status_code == 302


def test_a_server_without_any_login_is_used(owner):
    owner.config["IdentityProvider"] = {"token": ""}
    owner.start()
    with Bridge(owner.env, owner.root) as bridge:
        bridge.initialize()
        assert not bridge.call("write_file", path="a.txt", content="a").startswith("forbidden")
        assert (owner.workspace / "a.txt").read_text() == "a"

        owner.stop()
        assert bridge.call("execution_session_list").startswith("server_unreachable")
        assert live_servers(owner) == []


def test_it_refuses_to_serve_a_home_folder_that_was_not_asked_for(owner):
    with Bridge(owner.env | {"HOME": str(owner.root)}, owner.root) as bridge:
        assert bridge.leave() == 2
        assert "--root-dir" in bridge.stderr()


def test_with_a_url_it_may_be_started_in_the_home_folder(server):
    with Bridge(
        server.env | {"HOME": str(server.root)}, server.root, "--url", server.url
    ) as bridge:
        assert server.url in bridge.initialize()


def test_other_commands_work_from_outside_every_project(owner, server, cli):
    for name in ("first", "second"):
        info = {"url": server.url, "token": server.token, "pid": server.process.pid}
        write_runtime_file(owner, name, **info, root_dir=str(owner.home / name))
    done = cli("sessions", "--json", env=owner.env, cwd=owner.root)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_project_is_the_folder_that_the_contents_manager_serves(owner):
    shown = owner.home / "shown"
    shown.mkdir()
    owner.config["FileContentsManager"] = {"root_dir": str(shown)}
    start_with_token(owner)
    assert chosen_url(owner.env, shown) == owner.url
