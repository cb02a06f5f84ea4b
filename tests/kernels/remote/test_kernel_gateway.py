"""Kernels on a Jupyter Kernel Gateway, reached through a relay that the tests can break."""

import pytest

from ...support.server import notices, wait_for
from . import conformance, engines
from .conformance import is_running, start_job

ENGINE = engines.kernel_gateway
pytestmark = pytest.mark.integration

WAIT_FOR_FILE = "import os, time\nwhile not os.path.exists({!r}): time.sleep(0.02)\n"
FLOOD = "for n in range(400_000): print(f'{n:9}')"


@pytest.fixture
def relay(engine):
    yield engine.relay
    engine.relay.restore()


@pytest.fixture(scope="module")
def session(engine):
    """Shared by the tests that leave its kernel alive."""
    opened = engine.session()
    yield opened
    opened.close()


@pytest.fixture
def own_session(engine):
    opened = engine.session()
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def awaiting_job(engine):
    """It awaits for longer than the server takes to look for a lost reply.

    The conformance suite runs meanwhile.
    """
    opened = engine.session()
    yield opened.job("import asyncio\nawait asyncio.sleep(7)\nprint('woke')")
    opened.close()


def gateways_model(engine, session):
    """What the gateway says of the session's kernel."""
    return engine.kernels_api.get(session.created["kernel_id"]).json()


@pytest.mark.usefixtures("awaiting_job")
class TestConformance(conformance.RemoteKernelSuite):
    pass


def test_code_that_awaits_is_not_taken_to_have_ended(engine, awaiting_job):
    run = engine.server.get(f"/runs/{awaiting_job['run_id']}", wait_secs=60)
    assert (run["status"], run["stdout"], notices(run)) == ("completed", "woke\n", [])


def test_a_remote_session_replays_here(engine, own_session):
    own_session.run("import os\nprint(os.getcwd())")
    engine.server.post(f"{own_session.path}/replay")
    found = engine.server.get(f"{own_session.path}/replay", wait_secs=100)
    assert (found["reproduced"], found["same"]) == (True, 1)
    assert "remote kernel" in " ".join(found["notes"])


def test_a_flood_keeps_under_the_rate_limit(session):
    run = session.run(FLOOD)
    assert (run["stderr"], notices(run)) == ("", [])
    assert run["truncated"]["stdout"]["total_bytes"] == 4_000_000


def test_a_job_goes_on_through_an_outage_with_all_its_output(engine, session, relay):
    code = (
        f"{WAIT_FOR_FILE.format('a')}print('during')\nopen('b', 'w')\n"
        f"{WAIT_FOR_FILE.format('c')}print('after')"
    )
    job = start_job(session, code)
    relay.cut()
    wait_for(lambda: gateways_model(engine, session)["connections"] == 0)
    (engine.remote_dir / "a").touch()
    wait_for((engine.remote_dir / "b").exists)
    relay.restore()
    wait_for(lambda: "during" in engine.server.get(job)["stdout"])
    (engine.remote_dir / "c").touch()
    run = engine.server.get(job, wait_secs=60)
    assert (run["status"], notices(run)) == ("completed", [])
    assert run["stdout"] == "begun\nduring\nafter\n"


def test_a_lost_reply_is_recovered_and_the_lost_output_is_reported(engine, session, relay):
    save = "open(os.environ['EXEC_OUTPUT_DIR'] + '/kept.txt', 'w').close()"
    job = start_job(session, f"{WAIT_FOR_FILE.format('d')}print('lost')\n{save}\n[42]")
    relay.drops_data = True
    (engine.remote_dir / "d").touch()
    wait_for(lambda: gateways_model(engine, session)["execution_state"] == "idle")
    relay.cut()
    relay.restore()
    run = engine.server.get(job, wait_secs=60)
    assert (run["status"], run["result"], run["stdout"]) == ("completed", [42], "begun\n")
    assert (notices(run), len(run["attachments"])) == (["output_missed"], 1)
    assert notices(session.run("print(1)")) == []


def test_a_lost_request_is_reported_as_not_delivered(engine, session, relay):
    session.run("1")
    relay.drops_data = True
    job = f"/runs/{session.job('arrived = 1')['run_id']}"
    wait_for(lambda: engine.server.get(job)["status"] == "running")
    relay.cut()
    wait_for(lambda: gateways_model(engine, session)["connections"] == 0)
    relay.restore()
    assert engine.server.get(job, wait_secs=60)["error"]["type"] == "NotDelivered"
    assert session.run("'arrived' in dir()")["result"] is False


def test_a_session_joins_the_kernel_that_a_person_restarted(engine, own_session):
    own_session.run("old = 1")
    engine.server.post(f"{engine.server.url}api/kernels/{own_session.created['kernel_id']}/restart")
    run = own_session.run("'old' in dir()")
    assert (run["result"], notices(run)) == (False, ["fresh_kernel"]), run["notices"]
    assert engine.server.get(own_session.path)["kernel_id"] == own_session.created["kernel_id"]


def test_a_kernel_that_the_gateway_removes_ends_its_run(engine, own_session):
    job = start_job(own_session, "import time; time.sleep(600)")
    engine.kernels_api.delete(own_session.created["kernel_id"]).raise_for_status()
    assert engine.server.get(job, wait_secs=60)["status"] == "failed"
    wait_for(lambda: engine.server.get(own_session.path)["state"] == "stopped")
    assert notices(own_session.run("1")) == ["fresh_kernel"]


def test_an_unreachable_kernel_is_not_called_stopped_and_the_next_server_ends_it(engine, relay):
    server = engine.server
    session = engine.session()
    pid = session.run("import os, time\nos.getpid()")["result"]
    job = start_job(session, "time.sleep(600)")
    relay.cut()
    assert "may still be running" in server.post(f"{job}/cancel")["error"]["message"]
    assert server.get("/info")["providers"] == {}
    assert server.http.post("/sessions").json()["code"] == "kernel_unavailable"
    server.crash()
    assert is_running(pid)
    relay.restore()
    server.start()
    wait_for(lambda: not is_running(pid))
