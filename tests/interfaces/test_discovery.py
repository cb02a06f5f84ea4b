import dataclasses
from pathlib import Path

import pytest

from jupyter_exec_agent.cli.project_server import holds_project, project_folder
from jupyter_exec_agent.discovery import RunningServer, server_for
from jupyter_exec_agent.errors import InvalidArgument


def served(root, token="token"):
    return RunningServer("http://localhost/", token, Path(root), 1, 1, 0)


@pytest.mark.parametrize(
    ("project", "held"),
    [
        ("/work/app", True),
        ("/work/app/src/.cache", True),
        ("/work/app-2", False),
        ("/work", False),
        ("/work/app/.claude/worktrees/fix", False),  # the sandbox hides top-level dot entries
    ],
)
def test_a_server_holds_what_its_code_can_read(project, held):
    assert holds_project(Path("/work/app"), Path(project)) == held


def test_a_root_dir_that_is_no_folder_is_named(tmp_path):
    with pytest.raises(InvalidArgument, match="workspaceFolder"):
        project_folder(tmp_path / "${workspaceFolder}")


def test_the_client_prefers_the_server_that_holds_the_folder():
    servers = [served("/work/other"), served("/work", token="")]
    assert server_for(Path("/work/app"), servers) == servers[1]


def test_the_client_takes_the_only_project_that_it_can_log_in_to():
    servers = [served("/work/locked", token=""), served("/work/app")]
    assert server_for(Path("/tmp"), servers) == servers[1]


def test_outside_every_project_the_client_takes_the_newest_server():
    servers = [served("/work/deep/app"), dataclasses.replace(served("/work"), announced_at=1)]
    assert server_for(Path("/tmp"), servers) == servers[1]
