"""The server's access to the workspace follows no symlink out, and shows nothing hidden."""

import pytest

from jupyter_exec_agent.errors import OutsideSandbox
from jupyter_exec_agent.settings import ExecAgentSettings, Paths
from jupyter_exec_agent.workspace.workspace import Workspace


@pytest.fixture
def workspace(tmp_path):
    """A project that is its own workspace, with a symlink to a folder beside it."""
    for name in ("outside/a.txt", "project/data/a.txt", "project/.env", "project/keys/a.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("text")
    (tmp_path / "project/link").symlink_to(tmp_path / "outside")
    paths = Paths.of(ExecAgentSettings(sandbox_dir="."), tmp_path / "project")
    return Workspace(paths, secrets=[paths.root / "keys"])


def test_a_glob_finds_no_secret_and_nothing_behind_a_symlink(workspace):
    assert list(workspace.glob("**/*.txt")) == [("data/a.txt", 4)]
    for pattern in (".*", "link/*", "keys/a.txt"):
        assert list(workspace.glob(pattern)) == []


@pytest.mark.parametrize("path", ["link/a.txt", "../outside/a.txt", ".env", "keys/a.txt"])
def test_a_file_that_is_outside_or_hidden_cannot_be_opened(workspace, path):
    with pytest.raises(OutsideSandbox):
        workspace.open(path)
