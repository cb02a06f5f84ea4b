"""Jobs, the queue and idempotency keys, as an agent meets them over REST."""

from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from ..support.runs import FOR_EVER, Gate, begun, cell_ids, refusal, result, runs, state
from ..support.server import notices, wait_for


def test_a_job_shows_its_output_so_far_and_then_its_result(server, session):
    gate = Gate(server)
    job = begun(session, f"print('epoch 1')\n{gate.code}print('epoch 2')\n42", description="Train")

    so_far = result(server, job, wait_secs=0.05)
    assert (so_far["status"], so_far["terminal"], so_far["exit_code"]) == ("running", False, None)
    assert so_far["stdout"] == "epoch 1\n"
    status = server.get(f"/runs/{job['job_id']}/status")
    assert (status["last_line"], status["description"]) == ("epoch 1", "Train")
    described = server.get(session.path)
    assert (described["state"], described["active_run_id"]) == ("busy", job["run_id"])

    gate.open()
    assert server.get(f"/runs/{job['job_id']}/status", wait_secs=100)["status"] == "completed"
    done = result(server, job, 0)
    assert (done["stdout"], done["result"], done["exit_code"]) == ("epoch 1\nepoch 2\n", 42, 0)
    assert (done["background"], done["auto_promoted"]) == (True, False)
    assert state(session) == "idle"


def test_jobs_are_listed_newest_first_by_session_and_status(server, session):
    session.run("'not a job'")
    good, bad = result(server, session.job("1")), result(server, session.job("1 / 0"))
    going = begun(session)

    def listed(**arguments):
        return [
            j["job_id"] for j in server.get("/jobs", session_id=session.id, **arguments)["jobs"]
        ]

    assert listed() == [going["job_id"], bad["job_id"], good["job_id"]]
    assert listed(status="running") == [going["job_id"]]
    assert listed(status="completed,failed") == [bad["job_id"], good["job_id"]]
    cursor = server.get("/jobs", session_id=session.id, limit=2)["next_cursor"]
    assert listed(cursor=cursor) == [good["job_id"]]


def test_a_slow_run_goes_on_as_a_job_that_keeps_the_session_busy(server, session):
    gate = Gate(server)
    run = session.run(f"{gate.code}'done'", wait_secs=0.05)
    assert (run["terminal"], run["auto_promoted"], run["background"]) == (False, True, True)
    assert server.get("/jobs", session_id=session.id)["jobs"][0]["job_id"] == run["run_id"]

    for route in ("runs", "jobs"):
        refused = refusal(server, "POST", f"{session.path}/{route}", code="1")
        assert (refused["status"], refused["code"]) == (409, "session_busy")
        assert run["run_id"] in refused["message"]

    gate.open()
    assert result(server, run)["result"] == "done"
    assert len(runs(session)) == 1


def test_sixteen_runs_wait_their_turn_and_a_failure_does_not_take_them_along(server, session):
    gate = Gate(server)
    codes = [f"order = []\n{gate.code}1 / 0", *(f"order.append({n})" for n in range(16))]
    with ThreadPoolExecutor(len(codes)) as agents:
        sent = []
        for code in codes:
            sent.append(agents.submit(session.run, code, wait_secs=100))
            wait_for(lambda: len(runs(session)) == len(sent))
        assert [run["status"] for run in runs(session)] == ["running", *["queued"] * 16]
        assert refusal(server, "POST", f"{session.path}/runs", code="1")["code"] == "session_busy"
        gate.open()

    assert [run.result()["status"] for run in sent] == ["failed", *["completed"] * 16]
    assert cell_ids(session.notebook()) == [run.result()["run_id"] for run in sent]
    assert session.run("order")["result"] == list(range(16))


def test_cancelling_a_session_cancels_the_waiting_runs_before_they_start(server, session):
    with ThreadPoolExecutor(2) as agents:
        first = agents.submit(session.run, FOR_EVER)
        wait_for(lambda: runs(session, status="running"))
        second = agents.submit(session.run, "ran = True")
        wait_for(lambda: runs(session, status="queued"))
        cancellation = server.post(f"{session.path}/cancel")

    assert cancellation["cancelled"]
    assert cancellation["run"]["run_id"] == first.result()["run_id"]
    assert (first.result()["status"], second.result()["status"]) == ("cancelled", "cancelled")
    assert "did not run" in second.result()["error"]["message"]
    assert session.run("'ran' in globals()")["result"] is False


def test_a_client_that_disconnects_and_retries_with_its_key_gets_the_one_run(server, session):
    gate, path = Gate(server), f"{session.path}/runs"
    body = {"code": f"n = globals().get('n', 0) + 1\n{gate.code}n", "idempotency_key": "step-1"}
    with pytest.raises(httpx2.ReadTimeout):
        server.http.post(path, json=body, timeout=httpx2.Timeout(60, read=0.1))
    gate.reached()

    with ThreadPoolExecutor(4) as clients:
        retries = [clients.submit(server.post, path, **body) for _ in range(4)]
        gate.open()
    replies = [*(retry.result() for retry in retries), server.post(path, **body)]

    assert {(reply["status"], reply["result"]) for reply in replies} == {("completed", 1)}
    assert cell_ids(session.notebook()) == list({reply["run_id"] for reply in replies})
    assert session.run("n")["result"] == 1


def test_calls_that_race_with_one_key_run_once(session):
    code = "echo x >> $EXEC_SESSION_ID.count; wc -l < $EXEC_SESSION_ID.count"
    with ThreadPoolExecutor(8) as clients:
        sent = [
            clients.submit(session.run, code, language="shell", idempotency_key="k")
            for _ in range(8)
        ]
    assert {reply.result()["stdout"].strip() for reply in sent} == {"1"}
    assert len(runs(session)) == 1


def test_the_key_of_a_running_job_returns_the_job_and_belongs_to_its_session(server, session):
    job = begun(session, idempotency_key="k")
    assert session.job(FOR_EVER, idempotency_key="k")["run_id"] == job["run_id"]
    other = server.session()
    assert other.run("'mine'", idempotency_key="k")["result"] == "mine"
    other.close()


def test_repeating_the_same_runs_is_pointed_out_and_the_code_still_runs(server, session):
    def warned(*codes):
        return ["doom_loop" in notices(session.run(code)) for code in codes]

    assert warned(*["1 / 0"] * 4, "1") == [False, False, True, True, False]
    assert warned(*["'a'", "'b'"] * 3) == [False] * 5 + [True]
    assert warned("n = 0", *["n += 1; n"] * 4) == [False] * 5
    assert warned(*["n += 1"] * 3) == [False, False, True]
    assert session.run("n")["result"] == 7

    job = session.job("'polled'")
    assert [notices(result(server, job)) for _ in range(4)] == [[]] * 4
