import re

import pytest

from ..server import notices, wait_for
from . import conformance, engines
from .daemons import AS_LOCALHOST

ENGINE = engines.slurm
pytestmark = [
    pytest.mark.needs("/usr/sbin/slurmctld", "slurmctld slurmd slurm-client munge"),
    pytest.mark.needs_root,
]


class TestConformance(conformance.Remote):
    pass


@pytest.fixture
def slurm(engine):
    yield engine.facts["command"]
    engine.facts["command"]("scontrol", "update", "PartitionName=held", "State=DOWN")


def job_of(session):
    return session.run("import os\nos.environ['SLURM_JOB_ID']")["result"]


def test_a_queued_session_says_why_and_its_wait_is_not_the_runs(engine, slurm):
    session = engine.server.session(provider="held")
    assert session.created["state"] == "starting"
    assert re.fullmatch(r"Slurm job \d+ is queued: PartitionDown", session.created["state_reason"])
    run = session.run("6 * 7", timeout_secs=2, wait_secs=3)
    assert (run["status"], notices(run)) == ("queued", ["waiting_for_kernel"])
    slurm("scontrol", "update", "PartitionName=held", "State=UP")
    assert engine.server.get(f"/runs/{run['run_id']}", wait_secs=100)["result"] == 42
    session.close()


@pytest.mark.parametrize("provider", ["held", "cluster"])
def test_closing_releases_the_allocation(engine, slurm, provider):
    wait_for(lambda: not slurm("squeue", "-h"))
    session = engine.server.session(provider=provider)
    assert slurm("squeue", "-h")
    session.close()
    wait_for(lambda: not slurm("squeue", "-h"))


@pytest.mark.parametrize(
    ("ending", "state"),
    [("scancel {}", "CANCELLED"), ("scontrol update JobId={} EndTime=now+1", "TIMEOUT")],
)
def test_a_job_that_slurm_ends_is_reported_with_its_reason(engine, slurm, ending, state):
    session = engine.session()
    number = job_of(session)
    job = conformance.started(session, "import time; time.sleep(600)")
    slurm(*ending.format(number).split())
    run = engine.server.get(job, wait_secs=100)
    assert f"Slurm job {number}, whose state is {state}" in run["error"]["message"]
    assert (run["stdout"], run["state_lost"]) == ("begun\n", True)
    session.close()


def test_a_job_cancelled_in_the_queue_leaves_a_stopped_session(engine, slurm):
    session = engine.server.session(provider="held")
    run = session.job("1")
    slurm("scancel", session.created["state_reason"].split()[2])
    ended = engine.server.get(f"/runs/{run['run_id']}", wait_secs=100)
    assert re.search("did not run.*srun: ", ended["error"]["message"])
    assert "did not start" in engine.server.get(session.path)["state_reason"]
    session.close()


def test_a_refusal_quotes_slurm(engine):
    reply = engine.server.http.post("/sessions", json={"provider": "wrong"})
    assert (reply.status_code, reply.json()["code"]) == (503, "kernel_unavailable")
    assert "invalid partition" in reply.json()["message"].lower()


def test_the_job_gets_no_token_and_ends_with_a_killed_server(engine, slurm):
    assert engine.session().run("import os\n'JUPYTER_TOKEN' in os.environ")["result"] is False
    engine.server.crash()
    wait_for(lambda: not slurm("squeue", "-h"))
    engine.server.start(AS_LOCALHOST)
