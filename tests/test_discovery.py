"""Which of the running servers the client chooses."""

from pathlib import Path

from jupyter_exec_agent.discovery import RunningServer, server_for


def running_server(root, token="token"):
    return RunningServer("http://localhost/", token, Path(root), 1, 1, 0)


def test_the_client_prefers_the_server_that_serves_the_folder():
    servers = [running_server("/srv/other"), running_server("/srv", token="")]
    assert server_for(Path("/srv/app"), servers) == servers[1]


def test_the_client_takes_the_only_project_that_it_can_log_in_to():
    servers = [running_server("/srv/locked", token=""), running_server("/srv/app")]
    assert server_for(Path("/tmp"), servers) == servers[1]


def test_outside_every_project_the_client_takes_the_newest_server():
    servers = [
        running_server("/srv/deep/app"),
        running_server("/srv")._replace(announced_at=1),
    ]
    assert server_for(Path("/tmp"), servers) == servers[1]
