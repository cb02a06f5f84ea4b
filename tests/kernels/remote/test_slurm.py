"""Kernels that our Slurm provisioner starts, on a real cluster of one node."""

import os
import re
import shutil
from pathlib import Path

import pytest

from ...support.daemons import AS_LOCALHOST
from ...support.server import Server, notices, wait_for
from . import conformance, engines

ENGINE = engines.slurm
pytestmark = [
    pytest.mark.integration,
    pytest.mark.needs("/usr/sbin/slurmctld", "slurmctld slurmd slurm-client munge"),
    pytest.mark.needs_root,
]


def start_sleeping_job(engine):
    """A session whose code sleeps, the path of that run, and the number of its Slurm job."""
    session = engine.session()
    number = job_of(session)
    return session, conformance.start_job(session, "import time; time.sleep(600)"), number


@pytest.fixture(scope="module")
def job_past_its_time_limit(engine):
    """Slurm checks time limits only every 30 s, so the conformance suite runs meanwhile."""
    session, run_path, number = start_sleeping_job(engine)
    engine.command("scontrol", "update", f"JobId={number}", "EndTime=now+1")
    return session, run_path, number


@pytest.mark.usefixtures("job_past_its_time_limit")
class TestConformance(conformance.RemoteKernelSuite):
    pass


@pytest.fixture
def slurm(engine):
    yield engine.command
    engine.command("scontrol", "update", "PartitionName=held", "State=DOWN")


def job_of(session):
    """The number of its Slurm job."""
    return session.run("import os\nos.environ['SLURM_JOB_ID']")["result"]


def test_modules_in_the_workspace_do_not_stop_a_job(engine):
    first = engine.session()
    workspace = Path(first.run("import os; os.getcwd()")["result"])
    first.close()
    files = [workspace / f"{name}.py" for name in ("types", "json", "ipykernel_launcher")]
    for file in files:
        file.write_text("raise SystemExit(9)")
    try:
        session = engine.session()
        run = session.run("import os, sys; [os.getcwd(), '' in sys.path]")
        session.close()
    finally:
        for file in files:
            file.unlink()
    assert run["result"] == [str(workspace), True]


def test_a_queued_session_says_why_and_the_wait_does_not_time_its_run_out(engine, slurm):
    session = engine.server.session(provider="held")
    assert session.created["state"] == "starting"
    assert re.fullmatch(r"Slurm job \d+ is queued: PartitionDown", session.created["state_reason"])
    run = session.run("6 * 7", timeout_secs=2, wait_secs=3)
    assert (run["status"], notices(run)) == ("queued", ["waiting_for_kernel"])
    slurm("scontrol", "update", "PartitionName=held", "State=UP")
    assert engine.server.get(f"/runs/{run['run_id']}", wait_secs=100)["result"] == 42
    session.close()


def assert_ended_by_slurm(session, run_path, number, state):
    run = session.server.get(run_path, wait_secs=100)
    session.close()
    assert f"Slurm job {number}, whose state is {state}" in run["error"]["message"]
    assert (run["stdout"], run["state_lost"]) == ("begun\n", True)


def test_a_job_that_is_cancelled_in_slurm_is_reported_with_that_state(engine, slurm):
    session, run_path, number = start_sleeping_job(engine)
    slurm("scancel", number)
    assert_ended_by_slurm(session, run_path, number, "CANCELLED")


def test_a_job_that_reaches_its_time_limit_is_reported_with_that_state(job_past_its_time_limit):
    assert_ended_by_slurm(*job_past_its_time_limit, "TIMEOUT")


@pytest.mark.parametrize("provider", ["held", "cluster"])
def test_closing_releases_the_allocation(engine, slurm, provider):
    wait_for(lambda: not slurm("squeue", "-h"))
    session = engine.server.session(provider=provider)
    assert slurm("squeue", "-h")
    session.close()
    wait_for(lambda: not slurm("squeue", "-h"))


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


OLD_SCANCEL = """#!/bin/sh
case " $* " in
  *" --me "*) echo "scancel: unrecognized option '--me'" >&2; exit 1;;
esac
exec {scancel} "$@"
"""


@pytest.fixture(scope="module")
def server_in_job(engine, tmp_path_factory):
    """A server that runs inside a job, for a person with Slurm defaults and an old scancel."""
    home = tmp_path_factory.mktemp("server_in_job")
    (home / "bin").mkdir()
    (home / "bin/scancel").write_text(OLD_SCANCEL.format(scancel=shutil.which("scancel")))
    (home / "bin/scancel").chmod(0o755)
    env = {
        "PATH": f"{home}/bin{os.pathsep}{os.environ['PATH']}",
        "SLURM_CONF": engine.server.env["SLURM_CONF"],
        "SLURM_ACCOUNT": "physics",
        "SBATCH_PARTITION": "other",
        "SLURM_TIMELIMIT": "30",
        "SCANCEL_PARTITION": "main",
        "SQUEUE_PARTITION": "held",
        "SLURM_JOB_ID": "987654",
        "SLURM_JOB_PARTITION": "held",
        "SLURM_MEM_PER_NODE": "9999",
    }
    server = Server(home, env=env, providers={"default": "default", "held": "held"})
    engines.add_kernelspec(server, "default", "exec-agent-slurm", {})
    engines.add_kernelspec(server, "held", "exec-agent-slurm", {"srun_options": ["-p", "held"]})
    with engines.serving(server, *AS_LOCALHOST):
        yield server


def test_a_job_gets_the_persons_defaults_and_nothing_of_the_servers_own_job(server_in_job, slurm):
    session = server_in_job.session(provider="default")
    shown = slurm("squeue", "-h", "-j", job_of(session), "-o", "%a %P %l")
    session.close()
    assert shown.split() == ["physics", "other", "30:00"]


def test_the_kernelspecs_options_come_before_the_persons_defaults(server_in_job):
    session = server_in_job.session(provider="held", name="queued")
    session.close()
    assert session.created["state_reason"].endswith("PartitionDown")


def test_an_old_scancel_cancels_the_job(server_in_job, slurm):
    session = server_in_job.session(provider="default")
    # With its parent stopped, the kernel cannot be signalled, and only Slurm can end the job.
    code = "import os, signal\nos.kill(os.getppid(), signal.SIGSTOP)\nos.environ['SLURM_JOB_ID']"
    job = session.run(code)["result"]
    session.close()
    assert slurm("squeue", "-h", "-j", job, "-t", "all", "-o", "%T").strip() != "RUNNING"
    wait_for(lambda: not slurm("squeue", "-h", "-j", job))
