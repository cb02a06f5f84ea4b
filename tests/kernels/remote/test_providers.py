"""What a server says and refuses, before any remote kernel is started."""

import pytest

from ...support.refusals import refused
from ...support.server import Server
from .engines import add_kernelspec, serving


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    providers = {"far": "far", "typo": "absent"}
    settings = {"providers": providers, "default_provider": "far", "isolation": "required"}
    made = Server(tmp_path_factory.mktemp("server"), **settings)
    add_kernelspec(made, "far", "exec-agent-slurm", {})
    with serving(made):
        yield made


def test_a_remote_default_is_never_called_confined(server):
    info = server.get("/info")
    assert info["isolation"]["backend"] == "none"
    assert {name: p["remote"] for name, p in info["providers"].items()} == {
        "local": False,
        "far": True,
    }
    briefing = server.http.get("/briefing").text
    assert "Your code is not confined" in briefing
    assert str(server.workspace) not in briefing


def test_the_info_and_the_briefing_say_that_only_local_kernels_have_checkpoints(server):
    providers = server.get("/info")["providers"]
    assert {name: p["checkpoints"] for name, p in providers.items()} == {
        "local": True,
        "far": False,
    }
    lines = server.http.get("/briefing").text.splitlines()
    (line,) = (line for line in lines if "no checkpoints or forks" in line)
    assert "`far`" in line


def test_the_tools_for_providers_are_listed(server):
    tools = {tool["name"]: tool for tool in server.get("/tools")["tools"]}
    assert "provider" in tools["execution_session_create"]["inputSchema"]["properties"]
    assert "execution_send_file" in tools


@pytest.mark.parametrize(
    ("arguments", "status", "code", "words"),
    [
        ({}, 503, "isolation_unavailable", "not confined"),
        ({"provider": "typo"}, 503, "kernel_unavailable", "'absent', which is not installed"),
        ({"provider": "other"}, 400, "invalid_argument", "local, far"),
        ({"provider": "far", "kernel_name": "python3"}, 400, "invalid_argument", "runs 'far'"),
        ({"provider": "local", "name": "user"}, 409, "name_taken", "the person"),
    ],
)
def test_a_session_with_an_unusable_provider_or_name_is_refused(
    server, arguments, status, code, words
):
    assert words in refused(server.http.post("/sessions", json=arguments), status, code)
