"""A person's cell in a subshell runs beside the agent's job, and neither disturbs the other."""

import pytest

from ..support.runs import Gate, begun, cancel, kernel_id, result, runs
from ..support.server import wait_for


@pytest.fixture
def subshell(session, attach):
    session.run("kept = 41")
    console = attach(session.server, kernel_id(session))
    console.move_to_subshell()
    return console


def persons_run(session):
    return wait_for(lambda: [run for run in runs(session) if run["actor"] == "human"])[-1]


def test_a_job_can_be_cancelled_after_a_cell_in_a_subshell(session, subshell):
    job = begun(session)
    assert subshell.run("kept += 1")["status"] == "ok"
    cancelled = cancel(session.server, job)
    assert (cancelled["status"], cancelled["state_lost"]) == ("cancelled", False)
    assert session.run("kept")["result"] == 42


@pytest.mark.parametrize("cell", ["1 / 0", "'theirs'", "!exit 3", "print('theirs')"])
def test_a_jobs_outcome_and_output_stay_its_own(session, subshell, cell):
    gate = Gate(session.server)
    job = session.job(f"{gate.code}os.system('echo ours'); {{'n': [kept]}}")
    gate.reached()
    subshell.run(cell)
    gate.open()
    ended = result(session.server, job)
    assert (ended["status"], ended["result"], ended["stdout"]) == (
        "completed",
        {"n": [41]},
        "ours\n",
    )
    theirs = result(session.server, persons_run(session))
    assert theirs["status"] == ("failed" if cell == "1 / 0" else "completed")


@pytest.mark.parametrize(
    "cell", ["while True: time.sleep(0.01)", "import asyncio; await asyncio.sleep(999)"]
)
def test_cancelling_a_cell_in_a_subshell_spares_the_job(session, subshell, cell):
    gate = Gate(session.server)
    job = session.job(f"{gate.code}kept")
    gate.reached()
    sent = subshell.send(f"print('begun', flush=True)\n{cell}")
    wait_for(lambda: persons_run(session)["last_line"])
    assert cancel(session.server, persons_run(session))["status"] == "cancelled"
    assert subshell.reply_to(sent)["status"] == "error"
    gate.open()
    assert result(session.server, job)["result"] == 41


def test_a_subshell_that_cannot_be_interrupted_does_not_cost_the_variables(start_server, attach):
    server = start_server(interrupt_grace_secs=2)
    session = server.session()
    console = attach(server, kernel_id(session))
    console.move_to_subshell()
    job = begun(session, "kept = 41; import time; print('begun', flush=True); time.sleep(999)")
    console.send("print('begun', flush=True); time.sleep(999)")
    wait_for(lambda: persons_run(session)["last_line"])
    server.post(f"{session.path}/cancel")
    for run in (result(server, job), result(server, persons_run(session))):
        assert (run["status"], run["state_lost"]) == ("cancelled", False)
    assert "subshell" in run["error"]["message"]
    assert session.run("kept")["result"] == 41
