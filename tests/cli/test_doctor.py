"""`jupyter exec-agent doctor`: what it finds, and the remedy that it gives."""

import json
import os
import subprocess
import sys

import pytest

from ..support.account import WITHOUT_LANDLOCK, account, broken_bubblewrap


@pytest.fixture
def user():
    with account("auto") as created:
        yield created


def environment(user):
    env = {name: value for name, value in os.environ.items() if "JUPYTER" not in name}
    folders = {f"JUPYTER_{name.upper()}_DIR": str(user.home / name) for name in ("config", "data")}
    return env | folders


@pytest.fixture
def doctor(user, cli):
    return lambda *arguments: cli(
        "doctor", *arguments, env=environment(user), cwd=user.home / "project"
    )


def doctor_process(user, *arguments, prefix=(), env=None):
    command = [*prefix, sys.executable, "-m", "jupyter_exec_agent.cli", "doctor", *arguments]
    return subprocess.run(
        command,
        env=environment(user) | (env or {}),
        cwd=user.home / "project",
        capture_output=True,
        text=True,
    )


def failed_checks(done):
    """The checks that did not pass. Each must come with its remedy."""
    failed = [check for check in json.loads(done.stdout)["checks"] if check["status"] != "ok"]
    assert all(check["remedy"] for check in failed)
    return [f"{c['status']} {c['name']}: {c['detail']} {c['remedy']}" for c in failed]


def any_line_has(failed, *words):
    return any(all(word in line for word in words) for line in failed)


@pytest.mark.integration
def test_it_says_what_is_enforced_and_makes_no_file(user, require):
    require("bubblewrap")
    before = set(user.home.rglob("*"))
    done = doctor_process(user)
    assert (done.returncode, done.stderr) == (0, "")
    for expected in (
        "confined by bubblewrap, network off",
        "Not stopped",
        "project/agent-workspace",
    ):
        assert expected in done.stdout
    assert set(user.home.rglob("*")) == before


def test_it_reads_the_users_configuration(user, doctor, require):
    require("landlock")
    user.write(
        "config/jupyter_server_config.py",
        f"c.ServerApp.root_dir = '{user.home}/datasets'\n"
        "c.IdentityProvider.token = ''\n"
        "c.ExecAgentApp.isolation = 'landlock'\n"
        "c.ExecAgentApp.allow_network = True\n"
        "c.ExecAgentApp.read_path = ['typo']\n"
        "c.ExecAgentApp.write_paths = ['nowhere']\n"
        "c.ExecAgentApp.allowed_commands = ['no-such-program']\n",
    )
    done = doctor("--json")
    assert done.returncode == 0
    assert json.loads(done.stdout)["isolation"]["description"] == "confined by landlock, network on"
    assert f"{user.home}/datasets/agent-workspace" in done.stdout
    failed = failed_checks(done)
    assert any_line_has(failed, "read_path is not a setting", "read_paths?")
    assert any_line_has(failed, "nowhere does not exist")
    assert any_line_has(failed, "no-such-program is not on PATH")
    assert any_line_has(failed, "no token")


@pytest.mark.integration
@pytest.mark.parametrize(
    ("isolation", "status", "code"), [("auto", "warning", 0), ("required", "problem", 1)]
)
def test_it_gives_the_remedy_where_nothing_confines(user, isolation, status, code):
    user.write("config/jupyter_config.json", json.dumps({"ExecAgentApp": {"isolation": isolation}}))
    done = doctor_process(user, "--json", prefix=WITHOUT_LANDLOCK, env=broken_bubblewrap(user))
    failed = failed_checks(done)
    assert done.returncode == code
    assert any_line_has(failed, "bubblewrap:", "uid map", "user namespaces")
    assert any_line_has(failed, "Landlock:", "5.19")
    assert any_line_has(failed, f"{status} isolation", "not confined")


def test_it_finds_what_is_turned_off(user, doctor):
    config = {
        "ExecAgentApp": {"enabled": False, "sandbox_dir": "data.csv/workspace"},
        "ServerApp": {"jpserver_extensions": {"jupyter_exec_agent": False}},
    }
    user.write("config/jupyter_server_config.json", json.dumps(config))
    done = doctor("--json")
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (1, False)
    assert any_line_has(failed_checks(done), "problem server extension", "extension enable")
    assert any_line_has(failed_checks(done), "problem execution", "enabled = True")
    assert any_line_has(failed_checks(done), "problem workspace", "sandbox_dir")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("c.ExecAgentApp.isolation = 'strong'", "isolation"), ("1 +", "SyntaxError")],
)
def test_it_reports_a_faulty_configuration(user, doctor, text, expected):
    user.write("config/jupyter_server_config.py", text)
    done = doctor("--json")
    assert done.returncode == 1
    assert any_line_has(failed_checks(done), "problem configuration", expected)
