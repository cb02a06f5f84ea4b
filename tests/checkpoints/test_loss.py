"""Variables outlive their kernel and their server, and come back only when asked for."""

import pytest

from ..support.replies import notice
from ..support.runs import begun, refusal, result, state
from ..support.server import notices, offers_restore, stored, wait_for


def test_after_a_crash_the_reply_offers_the_variables(session):
    loading = session.run("table = [1, 2]; rows = (n for n in table)")
    saved = session.saved_after(loading)
    crash = session.run("import os; table.clear(); os._exit(1)")
    for part in ("execution_restore", session.id, loading["run_id"], "table", "rows"):
        assert part in notice(crash, "restorable")
    assert session.server.get(session.path)["restorable"] == saved
    assert "execution_restore" in session.server.get(f"{session.path}/variables")["hint"]

    confused = session.run("later = 1; table")
    assert (confused["error"]["type"], notices(confused)) == ("NameError", ["fresh_kernel"])
    assert offers_restore(confused)
    session.saved_after(confused)
    restore = session.restore()
    assert (restore["restored"], restore["undone"]) == (
        ["table"],
        [crash["run_id"], confused["run_id"]],
    )
    after = session.run("[table, 'later' in globals()]")
    assert (after["result"], after["notices"]) == ([[1, 2], False], [])
    assert session.server.get(session.path)["restorable"] is None
    assert result(session.server, crash)["notices"] == []

    session.run("import os; os._exit(1)")  # perhaps before any new automatic checkpoint
    assert session.restore()["notices"] == []
    assert session.run("table")["notices"] == []


def test_a_closed_session_is_saved_and_can_be_forked(server, fork):
    closed = server.session()
    job = begun(closed, "import time; steps = 1; print('begun', flush=True); time.sleep(99)")
    closed.close()
    assert "fork_of" in notice(result(server, job), "restorable")
    assert refusal(server, "POST", f"{closed.path}/restore")["code"] == "session_closed"
    assert fork(closed).value("steps") == 1


def test_variables_survive_idleness_a_shutdown_and_a_kill_of_the_server(start_server):
    server = start_server(session_idle_secs=1)
    session = server.session()
    session.run("count = 1")
    wait_for(lambda: state(session) == "stopped")
    server.stop()
    server.config["ExecAgentApp"]["session_idle_secs"] = 0
    server.start()
    session.restore()
    begun(session, "import time; count += 1; print('begun', flush=True); time.sleep(99)")
    server.stop()

    server.start()
    session.restore()
    session.saved_after(session.run("count += 1"))
    job = begun(session, "count += 1; print('begun', flush=True); time.sleep(99)")
    server.crash()
    server.start()
    assert offers_restore(result(server, job))
    session.restore()
    assert session.value("count") == 3


def test_the_values_of_env_are_not_stored_unasked(server, fork):
    secret = "hunter2-for-a-checkpoint"
    session = server.session(env={"TOKEN": secret})
    session.value("import os; token = os.environ['TOKEN']")
    forked = fork(session)
    assert forked.value("[token == os.environ['TOKEN'], len(token)]") == [True, len(secret)]
    session.value("del token")
    named = session.checkpoint("without it")
    for each in (session, forked):
        each.close()
    assert (session.checkpoints(), forked.checkpoints()) == ([named], [])
    assert not any(secret.encode() in content for content in stored(server.home / "data"))


def test_a_stale_state_names_the_runs_that_it_lacks(server, fork):
    session = server.session(env={"NO_AUTOMATIC_CHECKPOINTS": "1"})
    session.value("count = 1")
    session.checkpoint()
    unsaved = session.run("count = 2")["run_id"]
    assert unsaved in notice(session.run("import os; os._exit(1)"), "restorable")
    session.close()
    assert unsaved in notice(fork(session).created["restore"], "not_restored")


@pytest.mark.needs("R", "r-cran-irkernel")
def test_a_session_that_cannot_be_saved_says_so(server):
    in_r = server.session(language="R")
    clean = server.post("/tools/execute_python", code="1")["session_id"]
    for session_id, cause in ((in_r.id, "not Python"), (clean, "clean interpreter")):
        assert server.get(f"/sessions/{session_id}")["can_checkpoint"] is False
        for path in ("checkpoints", "restore"):
            assert cause in refusal(server, "POST", f"/sessions/{session_id}/{path}")["message"]
        assert cause in refusal(server, "POST", "/sessions", fork_of=session_id)["message"]
    in_r.close()
