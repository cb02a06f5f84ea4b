"""A real kernel crashes, fails to start, or is restarted from Lab."""

import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..support.runs import (
    alive,
    begun,
    install_kernelspec,
    jupyters_kernels,
    kernel_id,
    kernel_processes,
    refusal,
    result,
    state,
)
from ..support.server import Server, notices, wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With no warm kernel, every process beneath it is the test's own."""
    started = Server(tmp_path_factory.mktemp("server")).start()
    yield started
    started.stop()
    # A broken kernel's own traceback is quoted there.
    assert not re.search(r'File ".*jupyter_(exec_agent|server)/', started.log.read_text())


@pytest.mark.parametrize(
    ("code", "cause", "exit_code"),
    [
        ("os._exit(1)", "exited with code 1", 1),
        ("os._exit(0)", "exited with code 0", 1),
        ("import ctypes; ctypes.string_at(0)", "SIGSEGV", 139),
        ("os.kill(os.getpid(), 9)", "SIGKILL", 137),
    ],
)
def test_a_kernel_that_dies_fails_its_run_with_the_cause(server, session, code, cause, exit_code):
    run = session.run(f"import os; x = 1\nfor i in range(500): print(i)\n{code}")

    assert (run["status"], run["exit_code"], run["state_lost"]) == ("failed", exit_code, True)
    assert run["error"]["type"] == "KernelDied"
    assert cause in run["error"]["message"]
    assert run["stdout"].split() == [str(i) for i in range(500)]

    after = session.run("'x' in globals()")
    assert (after["result"], notices(after)) == (False, ["fresh_kernel"])
    assert cause in after["notices"][0]["message"]
    assert notices(session.run("2")) == []
    assert jupyters_kernels(server) == {kernel_id(session)}


def test_a_crash_between_runs_does_not_fail_the_next_one(server, session):
    (kernel,) = kernel_processes(server)
    kernel.kill()
    while alive([kernel]):  # the run is to come before the server has looked
        pass
    run = session.run("1")
    assert (run["status"], notices(run)) == ("completed", ["fresh_kernel"])


@pytest.mark.parametrize(("method", "action"), [("POST", "/restart"), ("DELETE", "")])
def test_a_restart_or_shutdown_from_lab_is_told_to_the_agent(server, session, method, action):
    def from_lab():
        server.call(method, f"{server.url}api/kernels/{kernel_id(session)}{action}")

    session.run("x = 1")
    from_lab()
    after = session.run("'x' in globals()")
    assert (after["result"], notices(after)) == (False, ["fresh_kernel"])

    job = begun(session)
    from_lab()
    run = result(server, job)
    assert (run["status"], run["state_lost"], run["stdout"]) == ("failed", True, "begun\n")
    assert "from Jupyter" in run["error"]["message"]
    after = session.run("echo $EXEC_SESSION_ID", language="shell")
    assert (after["stdout"], notices(after)) == (f"{session.id}\n", ["fresh_kernel"])
    assert len(kernel_processes(server)) == 1


def test_closing_during_a_restart_from_lab_leaves_no_kernel(server):
    session = server.session()
    (old,), url = kernel_processes(server), f"{server.url}api/kernels/{kernel_id(session)}"
    session.run("import atexit, time; atexit.register(time.sleep, 0.5)")
    with ThreadPoolExecutor(1) as lab:
        lab.submit(wait_for, lambda: server.http.post(f"{url}/restart", timeout=5))
        wait_for(lambda: state(session) != "idle" or not alive([old]))
        session.close()
    assert not jupyters_kernels(server)
    assert not server.descendants()


def test_closing_a_session_while_it_starts_leaves_no_kernel(server):
    with ThreadPoolExecutor(1) as agent:
        agent.submit(server.session, name="early")
        wait_for(lambda: server.http.delete("/sessions/early").is_success)
    assert not jupyters_kernels(server)
    assert not server.descendants()


def test_a_kernelspec_that_is_missing_is_refused_with_those_that_exist(server):
    refused = refusal(server, "POST", "/sessions", kernel_name="fortran")
    assert (refused["status"], refused["code"]) == (400, "invalid_argument")
    assert "python3" in refused["hint"]


@pytest.mark.parametrize(
    ("name", "argv", "stderr_text"),
    [
        ("broken", [sys.executable, "-c", "import not_installed"], "No module named"),
        ("absent", ["/no/such/kernel", "{connection_file}"], "/no/such/kernel"),
        ("empty", [], "no argv"),
    ],
)
def test_a_kernel_that_dies_at_start_is_quoted_and_leaves_nothing(server, name, argv, stderr_text):
    install_kernelspec(server, name, argv)
    refused = refusal(server, "POST", "/sessions", kernel_name=name, name=name)
    assert (refused["status"], refused["code"]) == (503, "kernel_unavailable")
    assert stderr_text in refused["message"]
    assert refusal(server, "GET", f"/sessions/{name}")["code"] == "not_found"
    assert not jupyters_kernels(server)


def test_a_run_whose_kernelspec_has_gone_fails_and_says_that_it_did_not_run(server):
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    folder = install_kernelspec(server, "fleeting", argv)
    session = server.session(kernel_name="fleeting")
    session.run("import os; os._exit(1)")
    shutil.rmtree(folder)
    run = session.run("1")
    assert run["status"] == "failed"
    assert "did not run. The kernel 'fleeting' is not installed" in run["error"]["message"]
    assert state(session) == "stopped"
    session.close()
