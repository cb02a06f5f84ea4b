"""Warm kernels on a real server."""

import pytest

from ..support.runs import jupyters_kernels, kernel_id, kernel_processes, runs
from ..support.server import Server, wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    started = Server(home, warm_kernels=1, preload=["this", "colorsys"], max_sessions=1).start()
    assert not started.descendants(), "no kernel starts until an agent has called"
    started.session().close()
    yield started
    started.stop()


@pytest.fixture
def warm(server):
    """The id of the warm kernel."""
    (found,) = wait_for(lambda: len(kernels := jupyters_kernels(server)) == 1 and kernels)
    return found


def test_a_session_gets_a_preloaded_clean_kernel_and_the_pool_fills_again(server, warm):
    session = server.session()
    assert kernel_id(session) == warm
    run = session.run("import sys; ['colorsys' in sys.modules, 'colorsys' in globals()]")
    assert (run["result"], run["stdout"], run["notices"]) == ([True, False], "", [])
    assert len(runs(session)) == 1
    session.run("secret = 1")
    session.close()

    session = server.session()
    assert kernel_id(session) != warm
    assert session.run("'secret' in globals()")["result"] is False
    session.close()


def test_a_session_with_its_own_variables_leaves_the_warm_kernel_alone(server, warm):
    session = server.session(env={"MODE": "test"})
    assert session.run("echo $MODE", language="shell")["stdout"] == "test\n"
    assert kernel_id(session) != warm
    session.close()
    assert jupyters_kernels(server) == {warm}


def test_a_warm_kernel_that_died_is_skipped(server, warm):
    wait_for(lambda: kernel_processes(server))[0].kill()
    wait_for(lambda: not server.descendants())
    session = server.session()
    run = session.run("1")
    assert (run["status"], run["notices"]) == ("completed", [])
    session.close()
    wait_for(lambda: warm not in jupyters_kernels(server))


def test_a_warm_kernel_that_a_person_used_stays_theirs(server, warm, attach):
    console = attach(server, warm)
    console.run("theirs = 1")
    session = server.session()
    assert session.run("'theirs' in globals()")["result"] is False
    assert console.run("theirs")["status"] == "ok"
    session.close()
    server.call("DELETE", f"{server.url}api/kernels/{warm}")


def test_a_preload_that_fails_is_logged_and_sessions_work(start_server):
    server = start_server(warm_kernels=1, preload=["not_installed"])
    server.session()
    assert server.session().run("1")["result"] == 1
    assert "preload failed: No module named 'not_installed'" in server.log.read_text()


@pytest.mark.parametrize("first_call", ["/tools", "/info", "MCP"])
def test_the_pool_fills_when_an_agent_shows_itself_but_not_for_lab(start_server, first_call):
    server = start_server(warm_kernels=1)
    for path in ("/info", "/sessions"):
        assert server.http.get(path, headers={"Referer": f"{server.url}lab"}).is_success
    assert not server.descendants() + server.templates()
    assert not list(server.root.iterdir())

    if first_call == "MCP":
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        assert server.http.post(f"{server.url}exec-agent/mcp", json=request).is_success
    else:
        server.get(first_call)
    (warm,) = wait_for(lambda: jupyters_kernels(server))
    assert kernel_id(server.session()) == warm
