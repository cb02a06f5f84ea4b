"""Many sessions, and many runs."""

import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import ipykernel
import psutil
import pytest

from ..support.runs import cell_ids, install_kernelspec, jupyters_kernels
from ..support.server import Server, Session, wait_for

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    started = Server(tmp_path_factory.mktemp("server")).start()
    started.http.timeout = 600
    yield started
    started.stop()


def held_resources(server):
    process = psutil.Process(server.process.pid)
    (note,) = server.home.glob("data/exec-agent/*/kernels-folder")
    return {
        "processes": server.descendants(),
        "descriptors": process.num_fds() - len(process.net_connections("tcp")),
        "sockets": list(server.home.joinpath(note.read_text()).iterdir()),
        "connection files": list(server.home.glob("runtime/kernel-*")),
        "kernels": jupyters_kernels(server),
    }


def test_32_sessions_at_once_work_and_200_leave_nothing_behind(server):
    def use(session):
        run = session.run("sleep 999 & echo $EXEC_SESSION_ID", language="shell", wait_secs=500)
        assert run["stdout"] == f"{session.id}\n"
        session.close()

    use(server.session())
    before = held_resources(server)
    with ThreadPoolExecutor(33) as agents:
        replies = list(agents.map(lambda _: server.http.post("/sessions"), range(33)))
        assert Counter(reply.status_code for reply in replies) == {201: 32, 429: 1}
        list(agents.map(use, [Session(server, r.json()) for r in replies if r.is_success]))
    with ThreadPoolExecutor(4) as agents:
        list(agents.map(lambda _: use(server.session()), range(200 - 33)))

    after = wait_for(
        lambda: (now := held_resources(server))["descriptors"] <= before["descriptors"] and now
    )
    del after["descriptors"]
    assert not any(after.values()), after


def test_nothing_crosses_between_eight_agents(server):
    def work(agent):
        session = server.session()
        replies = [session.run(f"x = 'agent-{agent}'")]
        for step in range(15):
            replies.append(session.run(f"print(x, {step}); x"))
            assert replies[-1]["stdout"] == f"agent-{agent} {step}\n"
            assert replies[-1]["result"] == f"agent-{agent}"
        notebook = session.notebook()
        assert cell_ids(notebook) == [run["run_id"] for run in replies]
        assert not any(f"agent-{other}'" in str(notebook) for other in {*range(8)} - {agent})
        session.close()

    with ThreadPoolExecutor(8) as agents:
        list(agents.map(work, range(8)))


def test_5000_tiny_runs_on_ipykernel_6_and_7_each_run_once(server):
    def work(major, kernel_name):
        session = server.session(kernel_name=kernel_name)
        version = session.run("import ipykernel; n = 0; ipykernel.version_info[0]")
        assert version["result"] == major
        for n in range(1, 5001):
            run = session.run("n += 1; n")
            assert (run["status"], run["result"]) == ("completed", n)
        stopped = session.run("import time; time.sleep(999)", timeout_secs=0.2)
        assert (stopped["status"], stopped["state_lost"]) == ("timeout", False)
        session.close()

    with ThreadPoolExecutor(2) as agents:
        installed = ipykernel.version_info[0]
        other, wanted = (6, "ipykernel>=6.30,<7") if installed == 7 else (7, "ipykernel>=7,<8")
        on_installed = agents.submit(work, installed, "python3")
        # In the kernelspec's own folder, which a confined kernel may read.
        site = server.home / "data/kernels/other/site"
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        install_kernelspec(server, "other", argv, env={"PYTHONPATH": str(site)})
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
        subprocess.run([*pip, wanted, "nest-asyncio", "nest-asyncio2"], check=True)
        work(other, "other")
        on_installed.result()
