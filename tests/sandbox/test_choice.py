"""Which back end is taken, and what is said when there is none."""

import os
import subprocess
import sys

import pytest

from ..support.account import WITHOUT_LANDLOCK, account, denial, succeeded


def broken_bubblewrap(made):
    """An environment in which bwrap is installed and fails, as on Ubuntu 24.04 or in Docker."""
    script = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    made.write("programs/bwrap", script).chmod(0o755)
    return {"PATH": f"{made.home}/programs:{os.environ['PATH']}"}


def refusal(server):
    reply = server.http.post("/sessions", json={})
    assert (reply.status_code, reply.json()["code"]) == (503, "isolation_unavailable")
    return reply.json()["message"]


def test_landlock_takes_over_where_bubblewrap_is_installed_and_fails(require):
    require("landlock")
    with account("auto") as made, made.server(env=broken_bubblewrap(made)) as server:
        assert server.get("/info")["isolation"]["backend"] == "landlock"
        assert denial(server.session().run("open('../.env')"))


def test_bubblewrap_comes_first_and_needs_no_landlock(require):
    require("bubblewrap")
    with account("auto") as made, made.server(WITHOUT_LANDLOCK) as server:
        session = server.session()
        assert session.created["isolation"]["backend"] == "bubblewrap"
        for code in ("open('../.env')", "open('../data.csv', 'a')", "open('../../diary.txt')"):
            assert denial(session.run(code))


def test_with_neither_code_runs_and_everything_says_so():
    with account("auto") as made, made.server(WITHOUT_LANDLOCK, broken_bubblewrap(made)) as server:
        isolation = server.get("/info")["isolation"]
        assert (isolation["backend"], isolation["network"]) == ("none", True)
        assert isolation["description"].startswith("not confined")
        assert "uid map" in isolation["description"]
        session = server.session()
        assert session.created["isolation"] == isolation
        run = session.run("import os; os.environ.get('MODEL_API_KEY', 'unset')")
        assert succeeded(run)["result"] == "unset"
        heading, note, _ = session.notebook().cells
        assert "not confined" in heading.source
        assert "not confined" in note.source
        said = [line for line in server.log.read_text().splitlines() if "not confined" in line]
        assert said[0].startswith("[W")


@pytest.mark.parametrize("isolation", ["required", "bubblewrap", "landlock"])
def test_an_owner_who_requires_confinement_gets_no_unconfined_kernel(isolation):
    with account(isolation) as made:
        prefix = () if isolation == "bubblewrap" else WITHOUT_LANDLOCK
        env = {} if isolation == "landlock" else broken_bubblewrap(made)
        with made.server(prefix, env) as server:
            assert "not confined" in refusal(server)
            assert server.get(f"{server.url}api/kernels") == []


def test_allowed_commands_that_cannot_be_enforced_are_refused():
    with account("none") as made, made.server(allowed_commands=["ls"]) as server:
        assert "allowed_commands" in refusal(server)


def test_landlock_refuses_a_workspace_that_holds_the_record(require):
    require("landlock")
    with account("landlock") as made, made.server(sandbox_dir=".", state_dir="state") as server:
        assert "cannot hide" in refusal(server)


@pytest.mark.parametrize("system", ["darwin", "win32"])
def test_other_systems_load_the_sandbox_and_are_not_confined(system, tmp_path):
    code = f"""
import sys, ctypes, psutil, tempfile, subprocess, jupyter_client.provisioning
from jupyter_exec_agent.settings import ExecAgentSettings, Paths
import jupyter_exec_agent.models, jupyter_exec_agent.workspace.workspace
settings = ExecAgentSettings()
paths = Paths.of(settings, {str(tmp_path)!r})
sys.platform = {system!r}
sys.modules.update(fcntl=None, resource=None, pwd=None, termios=None)
from jupyter_exec_agent.sandbox.confinement import Confinement
confinement = Confinement(settings, paths)
confinement.check()
print(confinement.isolation.description)
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "not confined: bubblewrap: needs Linux; landlock: needs Linux\n"
