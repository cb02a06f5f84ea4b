"""Which folder the stdio bridge takes as the project, and which servers can serve it."""

from pathlib import Path

import pytest

from jupyter_exec_agent.cli.project_server import can_read_project, project_folder
from jupyter_exec_agent.errors import InvalidArgument


@pytest.mark.parametrize(
    ("project", "readable"),
    [
        ("/srv/app", True),
        ("/srv/app/src/.cache", True),
        ("/srv/app-2", False),
        ("/srv", False),
        ("/srv/app/.claude/worktrees/fix", False),  # the sandbox hides top-level dot entries
    ],
)
def test_a_server_serves_only_projects_that_its_code_can_read(project, readable):
    assert can_read_project(Path("/srv/app"), Path(project)) == readable


def test_a_root_dir_that_is_not_a_folder_is_refused(tmp_path):
    with pytest.raises(InvalidArgument, match="workspaceFolder"):
        project_folder(tmp_path / "${workspaceFolder}")


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.mark.parametrize("cwd", [".", "..", "/"], ids=["home", "above home", "root"])
def test_home_or_a_folder_above_it_is_refused_as_the_default(home, monkeypatch, cwd):
    monkeypatch.chdir(home / cwd)
    with pytest.raises(InvalidArgument, match="--root-dir"):
        project_folder(None)


def test_home_is_accepted_when_root_dir_names_it(home, monkeypatch):
    monkeypatch.chdir(home)
    assert project_folder(Path("~")) == home
