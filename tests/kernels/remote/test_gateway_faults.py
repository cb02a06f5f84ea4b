"""The way to a gateway is guarded, limited and can break."""

import contextlib
import subprocess

import httpx2
import pytest

from ...support.server import notices, wait_for
from .conformance import is_running, started
from .engines import Engine, behind_gateway, kernel_gateway_process, serving
from .relay import Relay

WAIT = "import os, time\nwhile not os.path.exists({!r}): time.sleep(0.02)\n"
FLOOD = "for n in range(400_000): print(f'{n:9}')"


@contextlib.contextmanager
def through_a_relay(base):
    with (
        kernel_gateway_process(base) as port,
        contextlib.closing(Relay(port)) as relay,
        serving(behind_gateway(base / "server", f"http://127.0.0.1:{relay.port}")) as server,
        httpx2.Client(
            base_url=f"http://127.0.0.1:{port}/api/kernels",
            headers={"Authorization": "token secret"},
            trust_env=False,
            timeout=60,
        ) as gateway,
    ):
        yield Engine(server, machine=base / "machine", facts={"relay": relay, "gateway": gateway})


ENGINE = through_a_relay


@pytest.fixture
def relay(engine):
    yield engine.facts["relay"]
    engine.facts["relay"].mend()


@pytest.fixture
def session(engine):
    opened = engine.session()
    yield opened
    engine.facts["relay"].mend()
    opened.close()


def on_gateway(engine, session):
    return engine.facts["gateway"].get(session.created["kernel_id"]).json()


def test_a_job_goes_on_through_an_outage_with_all_its_output(engine, session, relay):
    code = f"{WAIT.format('a')}print('during')\nopen('b', 'w')\n{WAIT.format('c')}print('after')"
    job = started(session, code)
    relay.cut()
    wait_for(lambda: on_gateway(engine, session)["connections"] == 0)
    (engine.machine / "a").touch()
    wait_for((engine.machine / "b").exists)
    relay.mend()
    wait_for(lambda: "during" in engine.server.get(job)["stdout"])
    (engine.machine / "c").touch()
    run = engine.server.get(job, wait_secs=60)
    assert (run["status"], notices(run)) == ("completed", [])
    assert run["stdout"] == "begun\nduring\nafter\n"


def test_when_a_runs_end_is_lost_its_outcome_is_recovered_and_the_gap_told(engine, session, relay):
    save = "open(os.environ['EXEC_OUTPUT_DIR'] + '/kept.txt', 'w').close()"
    job = started(session, f"{WAIT.format('d')}print('lost')\n{save}\n[42]")
    relay.swallows = True
    (engine.machine / "d").touch()
    wait_for(lambda: on_gateway(engine, session)["execution_state"] == "idle")
    relay.cut()
    relay.mend()
    run = engine.server.get(job, wait_secs=60)
    assert (run["status"], run["result"], run["stdout"]) == ("completed", [42], "begun\n")
    assert (notices(run), len(run["attachments"])) == (["output_missed"], 1)
    assert notices(session.run("print(1)")) == []


def test_code_that_was_lost_on_its_way_is_said_not_to_have_run(engine, session, relay):
    session.run("1")
    relay.swallows = True
    job = f"/runs/{session.job('arrived = 1')['run_id']}"
    wait_for(lambda: engine.server.get(job)["status"] == "running")
    relay.cut()
    wait_for(lambda: on_gateway(engine, session)["connections"] == 0)
    relay.mend()
    assert engine.server.get(job, wait_secs=60)["error"]["type"] == "NotDelivered"
    assert session.run("'arrived' in dir()")["result"] is False


def test_code_that_awaits_is_not_taken_to_have_ended(session):
    run = session.run("import asyncio\nawait asyncio.sleep(7)\nprint('woke')")
    assert (run["status"], run["stdout"], notices(run)) == ("completed", "woke\n", [])


def test_a_flood_keeps_under_the_rate_limit(session):
    run = session.run(FLOOD)
    assert (run["stderr"], notices(run)) == ("", [])
    assert run["truncated"]["stdout"]["total_bytes"] == 4_000_000


def test_a_strict_rate_limit_is_kept_with_a_pace_and_told_without_one(tmp_path):
    def printed(pace):
        home, url = tmp_path / "server", f"http://127.0.0.1:{port}"
        with serving(behind_gateway(home, url, gateway_bytes_per_second=pace)) as server:
            # As one message, this passes the limit of any three seconds, whatever the timing.
            run = server.session().run("print('x' * 160_000)")
        return run["truncated"].get("stdout", {}).get("total_bytes"), notices(run)

    limit = "--ZMQChannelsWebsocketConnection.iopub_data_rate_limit=50000"
    with kernel_gateway_process(tmp_path, limit) as port:
        assert printed(pace=0) == (None, ["output_missed"])
        assert printed(pace=20_000) == (160_001, [])


def test_a_session_joins_the_kernel_that_a_person_restarted(engine, session):
    session.run("old = 1")
    engine.server.post(f"{engine.server.url}api/kernels/{session.created['kernel_id']}/restart")
    run = session.run("'old' in dir()")
    assert (run["result"], notices(run)) == (False, ["fresh_kernel"])
    assert engine.server.get(session.path)["kernel_id"] == session.created["kernel_id"]


def test_a_kernel_that_the_gateway_removes_ends_its_run(engine, session):
    job = started(session, "import time; time.sleep(600)")
    engine.facts["gateway"].delete(session.created["kernel_id"]).raise_for_status()
    assert engine.server.get(job, wait_secs=60)["status"] == "failed"
    wait_for(lambda: engine.server.get(session.path)["state"] == "stopped")
    assert notices(session.run("1")) == ["fresh_kernel"]


def test_a_kernel_out_of_reach_is_not_called_stopped_and_goes_at_the_next_start(engine, relay):
    server, session = engine.server, engine.session()
    pid = session.run("import os, time\nos.getpid()")["result"]
    job = started(session, "time.sleep(600)")
    relay.cut()
    assert "may still be running" in server.post(f"{job}/cancel")["error"]["message"]
    assert server.get("/info")["providers"] == {}
    assert server.http.post("/sessions").json()["code"] == "kernel_unavailable"
    server.crash()
    assert is_running(pid)
    relay.mend()
    server.start()
    wait_for(lambda: not is_running(pid))


@pytest.mark.needs("openssl", "openssl")
def test_the_clients_certificate_authority_and_token_are_used(tmp_path):
    key, cert = str(tmp_path / "key.pem"), str(tmp_path / "cert.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    command = [*request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    files = {"keyfile": key, "certfile": cert, "client_ca": cert}
    client = {"client_key": key, "client_cert": cert, "ca_certs": cert}
    options = (f"--KernelGatewayApp.{name}={path}" for name, path in files.items())
    with kernel_gateway_process(tmp_path, *options) as port:
        url = f"https://127.0.0.1:{port}"
        with serving(behind_gateway(tmp_path / "server", url, client)) as server:
            assert server.session().run("6 * 7")["result"] == 42
        for cause, wrong in {"401": {**client, "auth_token": "x"}, "CERTIFICATE": {}}.items():
            with serving(behind_gateway(tmp_path / "server", url, wrong)) as server:
                refusal = server.http.post("/sessions").json()
            assert refusal["code"] == "kernel_unavailable"
            assert cause in refusal["message"]
