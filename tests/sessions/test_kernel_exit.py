import json
import os
import re
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..support.runs import (
    Gate,
    alive,
    begun,
    cell_ids,
    cell_ids_on_disk,
    install_kernelspec,
    jupyters_kernels,
    kernel_id,
    kernel_processes,
    refusal,
    result,
    runs,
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


def test_a_run_that_waited_behind_a_death_gets_a_new_kernel(server, session):
    gate = Gate(server)
    with ThreadPoolExecutor(2) as agents:
        doomed = agents.submit(session.run, gate.code)
        gate.reached()
        waiting = agents.submit(session.run, "'fine'")
        wait_for(lambda: runs(session, status="queued"))
        kernel_processes(server)[0].kill()
    assert doomed.result()["error"]["type"] == "KernelDied"
    assert (waiting.result()["result"], notices(waiting.result())) == ("fine", ["fresh_kernel"])


def test_a_death_between_runs_does_not_fail_the_next_one(server, session):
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
    ("name", "argv", "last_words"),
    [
        ("broken", [sys.executable, "-c", "import not_installed"], "No module named"),
        ("absent", ["/no/such/kernel", "{connection_file}"], "/no/such/kernel"),
        ("empty", [], "no argv"),
    ],
)
def test_a_kernel_that_dies_at_start_is_quoted_and_leaves_nothing(server, name, argv, last_words):
    install_kernelspec(server, name, argv)
    refused = refusal(server, "POST", "/sessions", kernel_name=name, name=name)
    assert (refused["status"], refused["code"]) == (503, "kernel_unavailable")
    assert last_words in refused["message"]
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


def test_after_a_crash_of_the_server_every_acknowledged_run_is_there(start_server):
    server = start_server(warm_kernels=1)
    session, other = server.session(name="work", env={"API_KEY": "secret"}), server.session()
    told = [session.run(f"print({n}); {n}", idempotency_key=f"key-{n}") for n in range(20)]
    session.run("setsid sleep 999 &", language="shell")
    gate = Gate(server)
    code = f"open(__import__('os').environ['EXEC_OUTPUT_DIR'] + '/a.txt', 'w').close()\n{gate.code}"
    job = session.job(f"for i in range(1000): print('step', i)\n{code}")
    gate.reached()
    # Not through the API, which would put the output on disk for us.
    logs = server.home / "data/exec-agent"
    wait_for(lambda: any(b"999" in f.read_bytes() for f in logs.rglob(f"{job['run_id']}/stdout")))
    with ThreadPoolExecutor(2) as agents:
        agents.submit(other.run, Gate(server).code)
        wait_for(lambda: runs(other, status="running"))
        agents.submit(other.run, "'never'")
        (queued,) = wait_for(lambda: runs(other, status="queued"))
        family, files = server.descendants(), list(server.home.glob("runtime/kernel-*.json"))
        sockets = json.loads(files[0].read_text())["ip"].rsplit("/", 2)[0]
        server.crash()
    wait_for(lambda: not alive(family))
    server.start()

    assert [result(server, run) for run in told] == told
    cut_off = result(server, job)
    assert (cut_off["status"], cut_off["state_lost"]) == ("failed", True)
    assert (cut_off["error"]["type"], cut_off["last_line"]) == ("ServerCrashed", "step 999")
    assert cut_off["stdout"].endswith("step 999\n")
    assert server.get(f"/runs/{job['run_id']}/log")["total_lines"] == 1000
    assert cut_off["attachments"][0]["path"].endswith("a.txt")
    assert "did not run" in result(server, queued)["error"]["message"]
    wait_for(lambda: cell_ids_on_disk(session) == [run["run_id"] for run in runs(session)])
    assert not any(map(os.path.exists, [*files, sockets]))

    assert server.get("/sessions/work")["state"] == "stopped"
    assert session.run("'again'", idempotency_key="key-3") == told[3]
    after = session.run("1 + 1")
    assert (after["result"], notices(after)) == (2, ["fresh_kernel"])
    assert "API_KEY" in after["notices"][0]["message"]


@pytest.mark.parametrize("isolation", ["landlock", "none"])
def test_no_kernel_outlives_a_crash_whatever_confines_it(start_server, isolation):
    server = start_server(isolation=isolation)
    session = server.session()
    session.run("(setsid sleep 999 &)", language="shell")
    begun(
        session, "import signal, time; signal.signal(15, signal.SIG_IGN); print(1); time.sleep(999)"
    )
    family = server.descendants()
    assert len(family) >= 3
    server.crash()
    wait_for(lambda: not alive(family))


def test_a_clean_shutdown_ends_jobs_truly_and_writes_the_notebooks(start_server):
    server = start_server(warm_kernels=1)
    polite, stubborn = server.session(), server.session()
    code = "import signal, time; signal.signal(2, signal.SIG_IGN); print('begun'); time.sleep(999)"
    jobs = {polite: begun(polite), stubborn: begun(stubborn, code)}
    family = server.descendants()

    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(60) == 0

    assert not alive(family)
    for session, job in jobs.items():
        assert cell_ids_on_disk(session) == [job["run_id"]]
        assert "shut down" in (server.root / session.created["notebook_path"]).read_text()
    server.stop()
    server.start()
    for session, job in jobs.items():
        run = result(server, job, 0)
        assert (run["status"], run["state_lost"], run["stdout"]) == ("cancelled", True, "begun\n")
        assert run["error"]["type"] == "ServerShutdown"
        assert cell_ids(session.notebook()) == [job["run_id"]]
    assert "Traceback" not in server.log.read_text()
