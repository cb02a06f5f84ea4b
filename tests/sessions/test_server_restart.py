"""A real server is killed or shut down, and started again."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..support.runs import (
    Gate,
    alive,
    begun,
    cell_ids,
    cell_ids_on_disk,
    result,
    runs,
)
from ..support.server import notices, wait_for


def test_after_a_crash_of_the_server_every_acknowledged_run_is_there(start_server):
    server = start_server(warm_kernels=1)
    session, other = server.session(name="work", env={"API_KEY": "secret"}), server.session()
    acknowledged = [session.run(f"print({n}); {n}", idempotency_key=f"key-{n}") for n in range(20)]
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
        processes, files = server.descendants(), list(server.home.glob("runtime/kernel-*.json"))
        sockets = json.loads(files[0].read_text())["ip"].rsplit("/", 2)[0]
        server.crash()
    wait_for(lambda: not alive(processes))
    server.start()

    assert [result(server, run) for run in acknowledged] == acknowledged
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
    assert session.run("'again'", idempotency_key="key-3") == acknowledged[3]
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
    processes = server.descendants()
    assert len(processes) >= 3
    server.crash()
    wait_for(lambda: not alive(processes))


def test_a_clean_shutdown_ends_jobs_truly_and_writes_the_notebooks(start_server):
    server = start_server(warm_kernels=1)
    polite, stubborn = server.session(), server.session()
    code = "import signal, time; signal.signal(2, signal.SIG_IGN); print('begun'); time.sleep(999)"
    jobs = {polite: begun(polite), stubborn: begun(stubborn, code)}
    processes = server.descendants()

    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(60) == 0

    assert not alive(processes)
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
