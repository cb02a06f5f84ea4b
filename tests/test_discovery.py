import dataclasses
from pathlib import Path

import pytest

from jupyter_exec_agent.cli.project_server import can_read_project, project_folder
from jupyter_exec_agent.discovery import RunningServer, server_for
from jupyter_exec_agent.errors import InvalidArgument


def served(root, token="token"):
    return RunningServer("http://localhost/", token, Path(root), 1, 1, 0)


@pytest.mark.parametrize(
    ("project", "held"),
    [
        ("/srv/app", True),
        ("/srv/app/src/.cache", True),
        ("/srv/app-2", False),
        ("/srv", False),
        ("/srv/app/.claude/worktrees/fix", False),  # the sandbox hides top-level dot entries
    ],
)
def test_a_server_holds_what_its_code_can_read(project, held):
    assert can_read_project(Path("/srv/app"), Path(project)) == held


def test_a_root_dir_that_is_no_folder_is_named(tmp_path):
    with pytest.raises(InvalidArgument, match="workspaceFolder"):
        project_folder(tmp_path / "${workspaceFolder}")


def test_the_client_prefers_the_server_that_holds_the_folder():
    servers = [served("/srv/other"), served("/srv", token="")]
    assert server_for(Path("/srv/app"), servers) == servers[1]


def test_the_client_takes_the_only_project_that_it_can_log_in_to():
    servers = [served("/srv/locked", token=""), served("/srv/app")]
    assert server_for(Path("/tmp"), servers) == servers[1]


def test_outside_every_project_the_client_takes_the_newest_server():
    servers = [served("/srv/deep/app"), dataclasses.replace(served("/srv"), announced_at=1)]
    assert server_for(Path("/tmp"), servers) == servers[1]
