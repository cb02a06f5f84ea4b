"""While the server does not read, the kernel holds its output back and loses none of it."""

import contextlib
import signal
import time

import pytest

from ..support.replies import whole_log
from ..support.runs import Gate
from ..support.server import Server, wait_for

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def own_session(tmp_path_factory):
    """On a server that these tests can pause, and that has no other kernel."""
    server = Server(tmp_path_factory.mktemp("server")).start()
    yield server.session()
    server.stop()


@contextlib.contextmanager
def paused(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_no_line_is_lost_while_the_server_is_paused(own_session):
    server = own_session.server
    gate = Gate(server)
    job = own_session.job(
        f"{gate.code}for i in range(20_000): print(i, flush=True)\nopen('printed', 'w').close()"
    )
    gate.reached()
    with paused(server):
        gate.open()
        wait_for((server.workspace / "printed").exists)
    assert server.get(f"/runs/{job['job_id']}", wait_secs=60)["status"] == "completed"
    assert whole_log(own_session, job).split() == [str(i) for i in range(20_000)]


@pytest.mark.parametrize("step", ["display(i)", "bar.value = i"])
def test_a_flood_of_messages_waits_for_a_paused_server(own_session, step):
    server = own_session.server
    gate = Gate(server)
    job = own_session.job(
        f"import ipywidgets\nbar = ipywidgets.IntProgress(max=9999)\n{gate.code}"
        f"for i in range(3000): {step}\nprint('the end')"
    )
    gate.reached()
    processes = server.descendants()

    def kernel_is_idle():
        before = [process.cpu_times().user for process in processes]
        time.sleep(0.5)
        return before == [process.cpu_times().user for process in processes]

    with paused(server):
        gate.open()
        wait_for(kernel_is_idle)
    assert server.get(f"/runs/{job['job_id']}", wait_secs=60)["status"] == "completed"
    shown = [str(i) for i in range(3000)] if step == "display(i)" else []
    assert whole_log(own_session, job).splitlines() == [*shown, "the end"]
