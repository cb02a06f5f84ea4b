"""A person at a console, on the agent's kernel."""

from concurrent.futures import ThreadPoolExecutor

from jupyter_client import BlockingKernelClient

from ..support.runs import Gate, cancel, cell_ids, kernel_id, refusal, result, runs, state
from ..support.server import notices, wait_for


def test_a_persons_cells_are_recorded_and_the_agent_is_told(server, session, attach):
    session.run("x = 1")
    console = attach(server, kernel_id(session))
    assert console.run("x = 2; print('mine'); x * 10")["status"] == "ok"
    assert console.run("1 / 0")["status"] == "error"
    console.leave()

    after = session.run("x")
    assert (after["result"], after["stdout"], notices(after)) == (2, "", ["human_activity"])
    assert "2 cell(s)" in after["notices"][0]["message"]
    assert "x = 2" in after["notices"][0]["message"]
    assert notices(session.run("x + 1")) == []

    listed = runs(session)
    assert [run["actor"] for run in listed] == ["agent", "human", "human", "agent", "agent"]
    assert cell_ids(session.notebook()) == [run["run_id"] for run in listed]
    good, bad = result(server, listed[1]), result(server, listed[2])
    assert (good["status"], good["stdout"], good["result"]) == ("completed", "mine\n", "20")
    assert (bad["status"], bad["error"]["type"]) == ("failed", "ZeroDivisionError")


def test_the_agents_connection_outlives_a_client_on_the_kernels_own_sockets(server, session):
    client = BlockingKernelClient()
    client.load_connection_file(server.home / f"runtime/kernel-{kernel_id(session)}.json")
    client.start_channels(hb=False)
    try:
        assert client.execute("y = 5", reply=True, timeout=100)["content"]["status"] == "ok"
        assert session.run("y")["result"] == 5
    finally:
        client.stop_channels()
    assert session.run("y + 1")["result"] == 6


def test_the_agent_waits_for_a_persons_cell_without_spending_its_timeout(server, session, attach):
    gate = Gate(server)
    attach(server, kernel_id(session)).send(f"{gate.code}z = 3")
    wait_for(lambda: state(session) == "busy")

    run = session.run("z", wait_secs=0.3, timeout_secs=30)
    assert (run["status"], run["started_at"]) == ("queued", None)
    gate.open()

    run = result(server, run)
    assert (run["result"], notices(run)) == (3, ["human_activity"])


def test_a_persons_cell_can_be_cancelled_like_any_run(server, session, attach):
    console, gate = attach(server, kernel_id(session)), Gate(server)
    sent = console.send(gate.code)
    gate.reached()
    (theirs,) = wait_for(lambda: runs(session))
    assert cancel(server, theirs)["status"] == "cancelled"
    assert console.reply_to(sent)["ename"] == "KeyboardInterrupt"


def test_a_persons_error_does_not_make_the_kernel_skip_the_agents_run(server, session, attach):
    console, gate = attach(server, kernel_id(session)), Gate(server)
    console.send(gate.code, silent=True)  # unannounced, so the agent's code joins the same queue
    gate.reached()
    console.send("1 / 0", stop_on_error=True)
    server.get(f"{server.url}api/status")
    with ThreadPoolExecutor(1) as agent:
        sent = agent.submit(session.run, "n = globals().get('n', 0) + 1; n")
        wait_for(lambda: runs(session, status="running"))
        gate.open()
    assert (sent.result()["status"], sent.result()["result"]) == ("completed", 1)


def test_labs_stop_button_ends_the_agents_run_and_keeps_the_variables(server, session):
    gate = Gate(server)
    job = session.job(f"kept = 1\n{gate.code}")
    gate.reached()
    assert refusal(server, "GET", f"{session.path}/variables")["code"] == "session_busy"
    server.post(f"{server.url}api/kernels/{kernel_id(session)}/interrupt")
    run = result(server, job)
    assert (run["status"], run["error"]["type"]) == ("failed", "KeyboardInterrupt")
    assert session.run("kept")["result"] == 1


def test_jupyter_knows_whether_the_kernel_is_busy_before_and_after_a_restart(server, session):
    kernel = f"{server.url}api/kernels/{kernel_id(session)}"
    for _ in range(2):
        gate, before = Gate(server), server.get(kernel)["last_activity"]
        job = session.job(gate.code)
        wait_for(lambda: server.get(kernel)["execution_state"] == "busy")
        gate.open()
        assert result(server, job)["status"] == "completed"
        wait_for(lambda: server.get(kernel)["execution_state"] == "idle")
        assert server.get(kernel)["last_activity"] > before
        server.post(f"{kernel}/restart")


def test_a_persons_cells_are_still_recorded_after_they_restart_the_kernel(server, session, attach):
    kernel = kernel_id(session)
    server.post(f"{server.url}api/kernels/{kernel}/restart")
    assert session.run("1")["status"] == "completed"
    attach(server, kernel).run("w = 4")
    after = session.run("w")
    assert (after["result"], notices(after)) == (4, ["human_activity"])
