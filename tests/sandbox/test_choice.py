"""Which back end is chosen, and what is logged when there is none."""

import subprocess
import sys

import pytest

from jupyter_exec_agent.errors import IsolationUnavailable
from jupyter_exec_agent.sandbox import launcher
from jupyter_exec_agent.sandbox.confinement import Confinement
from jupyter_exec_agent.settings import ExecAgentSettings, Paths

from ..support.account import WITHOUT_LANDLOCK, account, broken_bubblewrap, denial, succeeded


def check_settings(project, **options):
    """The check that comes before each kernel's start."""
    settings = ExecAgentSettings(**options)
    Confinement(settings, Paths.of(settings, project)).check()


@pytest.mark.integration
def test_landlock_takes_over_where_bubblewrap_is_installed_and_fails(require):
    require("landlock")
    with account("auto") as user, user.server(env=broken_bubblewrap(user)) as server:
        assert server.get("/info")["isolation"]["backend"] == "landlock"
        assert denial(server.session().run("open('../.env')"))


@pytest.mark.integration
def test_bubblewrap_comes_first_and_needs_no_landlock(require):
    require("bubblewrap")
    with account("auto") as user, user.server(WITHOUT_LANDLOCK) as server:
        session = server.session()
        assert session.created["isolation"]["backend"] == "bubblewrap"
        for code in ("open('../.env')", "open('../data.csv', 'a')", "open('../../diary.txt')"):
            assert denial(session.run(code))


@pytest.mark.integration
def test_with_neither_code_runs_and_everything_says_so():
    with account("auto") as user, user.server(WITHOUT_LANDLOCK, broken_bubblewrap(user)) as server:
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
        logged = [line for line in server.log.read_text().splitlines() if "not confined" in line]
        assert logged[0].startswith("[W")


@pytest.mark.integration
def test_an_owner_who_requires_confinement_gets_no_unconfined_kernel():
    with (
        account("required") as user,
        user.server(WITHOUT_LANDLOCK, broken_bubblewrap(user)) as server,
    ):
        reply = server.http.post("/sessions", json={})
        assert (reply.status_code, reply.json()["code"]) == (503, "isolation_unavailable")
        assert "not confined" in reply.json()["message"]
        assert server.get(f"{server.url}api/kernels") == []


def test_an_owner_who_names_bubblewrap_does_not_get_landlock_instead(monkeypatch):
    with account("bubblewrap") as user:
        monkeypatch.setenv("PATH", broken_bubblewrap(user)["PATH"])
        with pytest.raises(IsolationUnavailable, match="not confined"):
            check_settings(user.home / "project", isolation="bubblewrap")


def test_an_owner_who_names_landlock_does_not_get_bubblewrap_instead(monkeypatch, tmp_path):
    monkeypatch.setattr(launcher, "landlock_abi", lambda: 0)
    with pytest.raises(IsolationUnavailable, match="not confined"):
        check_settings(tmp_path, isolation="landlock")


def test_allowed_commands_that_cannot_be_enforced_are_refused(tmp_path):
    with pytest.raises(IsolationUnavailable, match="allowed_commands"):
        check_settings(tmp_path, isolation="none", allowed_commands=["ls"])


def test_landlock_refuses_a_workspace_that_holds_the_record(require, tmp_path):
    require("landlock")
    (tmp_path / "state").mkdir()
    with pytest.raises(IsolationUnavailable, match="cannot hide"):
        check_settings(tmp_path, isolation="landlock", sandbox_dir=".", state_dir="state")


@pytest.mark.integration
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
