import json
import os
import subprocess
import sys

import pytest

from ..sandbox.test_choice import broken_bubblewrap
from ..support.account import WITHOUT_LANDLOCK, account


@pytest.fixture
def made():
    with account("auto") as made:
        yield made


def doctor(made, *arguments, prefix=(), env=None):
    env = {**{k: v for k, v in os.environ.items() if "JUPYTER" not in k}, **(env or {})}
    env |= {f"JUPYTER_{name.upper()}_DIR": str(made.home / name) for name in ("config", "data")}
    main = "import sys; from jupyter_exec_agent.cli import main; sys.exit(main())"
    command = [*prefix, sys.executable, "-c", main, "doctor", *arguments]
    return subprocess.run(
        command, env=env, cwd=made.home / "project", capture_output=True, text=True
    )


def gaps(done):
    """The checks that did not pass. Each must come with its remedy."""
    found = [check for check in json.loads(done.stdout)["checks"] if check["status"] != "ok"]
    assert all(check["remedy"] for check in found)
    return [f"{c['status']} {c['name']}: {c['detail']} {c['remedy']}" for c in found]


def has(found, *words):
    return any(all(word in line for word in words) for line in found)


def test_it_says_what_is_enforced_and_makes_no_file(made, require):
    require("bubblewrap")
    before = set(made.home.rglob("*"))
    done = doctor(made)
    assert (done.returncode, done.stderr) == (0, "")
    for said in ("confined by bubblewrap, network off", "Not stopped", "project/agent-workspace"):
        assert said in done.stdout
    assert set(made.home.rglob("*")) == before


def test_it_reads_the_users_configuration(made, require):
    require("landlock")
    made.write(
        "config/jupyter_server_config.py",
        f"c.ServerApp.root_dir = '{made.home}/datasets'\n"
        "c.IdentityProvider.token = ''\n"
        "c.ExecAgentApp.isolation = 'landlock'\n"
        "c.ExecAgentApp.allow_network = True\n"
        "c.ExecAgentApp.read_path = ['typo']\n"
        "c.ExecAgentApp.write_paths = ['nowhere']\n"
        "c.ExecAgentApp.allowed_commands = ['no-such-program']\n",
    )
    done = doctor(made, "--json")
    assert done.returncode == 0
    assert json.loads(done.stdout)["isolation"]["description"] == "confined by landlock, network on"
    assert f"{made.home}/datasets/agent-workspace" in done.stdout
    found = gaps(done)
    assert has(found, "read_path is not a setting", "read_paths?")
    assert has(found, "nowhere does not exist")
    assert has(found, "no-such-program is not on PATH")
    assert has(found, "no token")


@pytest.mark.parametrize(
    ("isolation", "status", "code"), [("auto", "warning", 0), ("required", "problem", 1)]
)
def test_it_gives_the_remedy_where_nothing_confines(made, isolation, status, code):
    made.write("config/jupyter_config.json", json.dumps({"ExecAgentApp": {"isolation": isolation}}))
    done = doctor(made, "--json", prefix=WITHOUT_LANDLOCK, env=broken_bubblewrap(made))
    found = gaps(done)
    assert done.returncode == code
    assert has(found, "bubblewrap:", "uid map", "user namespaces")
    assert has(found, "Landlock:", "5.19")
    assert has(found, f"{status} isolation", "not confined")


def test_it_finds_what_is_turned_off(made):
    config = {
        "ExecAgentApp": {"enabled": False, "sandbox_dir": "data.csv/workspace"},
        "ServerApp": {"jpserver_extensions": {"jupyter_exec_agent": False}},
    }
    made.write("config/jupyter_server_config.json", json.dumps(config))
    done = doctor(made, "--json")
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (1, False)
    assert has(gaps(done), "problem server extension", "extension enable")
    assert has(gaps(done), "problem execution", "enabled = True")
    assert has(gaps(done), "problem workspace", "sandbox_dir")


@pytest.mark.parametrize(
    ("text", "said"), [("c.ExecAgentApp.isolation = 'strong'", "isolation"), ("1 +", "SyntaxError")]
)
def test_it_reports_a_faulty_configuration(made, text, said):
    made.write("config/jupyter_server_config.py", text)
    done = doctor(made, "--json")
    assert done.returncode == 1
    assert has(gaps(done), "problem configuration", said)
