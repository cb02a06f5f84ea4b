"""A session's queue and its kernel slot, against in-memory kernels and a fake clock."""

import asyncio

import pytest

from jupyter_exec_agent.errors import (
    KernelUnavailable,
    NotFound,
    SessionBusy,
    SessionClosed,
    TooManySessions,
)
from jupyter_exec_agent.runs.state import CANCELLED
from jupyter_exec_agent.sessions.session import MAX_WAITING

from ..support.simulation import notice_codes


def test_runs_take_turns_and_time_in_the_queue_is_not_part_of_a_timeout(simulate):
    server = simulate()
    session = server.open()
    runs = [server.submit(session, "sleep 5; raise")]
    runs += [server.submit(session, "sleep 1", timeout_secs=2) for _ in range(MAX_WAITING)]
    with pytest.raises(SessionBusy):
        server.submit(session, "result 1")

    statuses = [server.finish(run).status for run in runs]

    assert statuses == ["failed", *["completed"] * MAX_WAITING]
    assert server.kernel.executed == [run.id for run in runs]


def test_a_waiting_run_is_cancelled_without_touching_the_active_one(simulate):
    server = simulate()
    session = server.open()
    active, waiting = server.submit(session, "sleep 5"), server.submit(session, "result 1")
    waiting.ask_to_stop(CANCELLED)
    cancelled = server.finish(waiting, within_secs=1)
    assert (cancelled.status, cancelled.started_at) == ("cancelled", None)
    assert "did not run" in cancelled.error.message
    assert server.finish(active).status == "completed"
    assert server.kernel.executed == [active.id]


def test_a_run_that_outlasts_the_wait_becomes_a_job_and_blocks_the_session(simulate):
    server = simulate(default_wait_secs=10)
    session = server.open()
    run = server.submit(session, "print early; sleep 20")
    server.call(server.sessions.wait_or_promote(run, None))
    stored = server.store.run(run.id)
    assert (stored.status, stored.background, stored.auto_promoted) == ("running", True, True)
    assert server.stdout(stored) == "early\n"
    with pytest.raises(SessionBusy, match=run.id):
        server.submit(session, "result 1")


def test_a_run_and_a_job_each_have_their_default_timeout(simulate):
    server = simulate(default_run_timeout_secs=2, max_wall_secs=4)
    session = server.open()
    for options, secs in [({}, 2), ({"background": True}, 4), ({"timeout_secs": 999}, 4)]:
        started = server.now
        assert f"timeout of {secs} s" in server.run(session, "sleep 999", **options).error.message
        assert server.now - started == pytest.approx(secs, abs=0.2)


def test_a_run_that_waited_behind_a_crash_gets_a_new_kernel(simulate):
    server = simulate()
    session = server.open()
    doomed, waiting = server.submit(session, "sleep 1; crash"), server.submit(session, "result 1")
    record = server.finish(waiting)
    assert doomed.record.error.type == "KernelDied"
    assert (record.result, record.fresh_kernel) == (1, True)
    assert notice_codes(record) == ["fresh_kernel"]
    assert "SIGSEGV" in record.notices[0].message


def test_a_run_whose_kernel_does_not_start_fails_and_the_next_one_tries_again(simulate):
    server = simulate()
    session = server.open()
    server.run(session, "crash")
    server.kernel_factory.start_error = KernelUnavailable("It is broken.", "Mend it.")
    assert "did not run. It is broken." in server.run(session, "result 1").error.message
    assert session.state == "stopped"
    server.kernel_factory.start_error = None
    assert server.run(session, "result 1").status == "completed"


def test_a_session_whose_first_kernel_does_not_start_leaves_nothing(simulate):
    server = simulate()
    server.kernel_factory.start_error = KernelUnavailable("It is broken.", "Mend it.")
    with pytest.raises(KernelUnavailable):
        server.open(name="work")
    with pytest.raises(NotFound):
        server.sessions.get("work")


def test_a_slow_remote_kernel_is_waited_for_by_the_run_and_not_by_the_caller(simulate):
    server = simulate(is_local=False, default_wait_secs=5)
    server.kernel_factory.start_secs = 100
    session = server.open()
    assert (session.state, server.now) == ("starting", pytest.approx(5, abs=0.1))
    with pytest.raises(SessionBusy, match="starting"):
        server.call(server.sessions.idle_kernel(session))
    assert server.run(session, "sleep 1", timeout_secs=2).status == "completed"


def test_a_replaced_workspace_costs_the_kernel_and_not_the_run(simulate):
    server = simulate()
    session = server.open()
    server.kernel_factory.generation += 1
    record = server.run(session, "result 1")
    assert (record.status, len(server.kernel_factory.kernels)) == ("completed", 2)
    assert "workspace" in record.notices[0].message


def test_a_clean_session_has_a_new_kernel_for_each_run_and_no_notice_of_it(simulate):
    server = simulate()
    session = server.open(clean=True)
    records = [server.run(session, f"result {number}") for number in range(3)]
    assert len({record.kernel_id for record in records}) == 3
    assert [(record.state_lost, record.notices) for record in records] == [(True, [])] * 3
    assert session.state == "idle"


def test_an_agent_waits_for_a_persons_cell_without_spending_its_timeout(simulate):
    server = simulate()
    session = server.open()
    server.kernel.send_from_console("sleep 60")  # it is announced only after the agent's is sent
    record = server.run(session, "sleep 1", timeout_secs=2)
    assert (record.status, notice_codes(record)) == ("completed", ["human_activity"])
    assert [run.actor for run in server.store.finished_runs(session.id)] == ["human", "agent"]


def test_a_subshell_that_will_not_stop_is_abandoned_and_the_job_goes_on(simulate):
    server = simulate(interrupt_grace_secs=2)
    session = server.open()
    job = server.submit(session, "sleep 30", background=True)
    server.kernel.send_from_console("stubborn; sleep 999", subshell=True)
    server.advance(1)
    (persons,) = (run for run in session.runs.values() if run is not job)
    persons.ask_to_stop(CANCELLED)
    cancelled = server.finish(persons, within_secs=3)
    assert (cancelled.status, cancelled.state_lost) == ("cancelled", False)
    assert server.finish(job).status == "completed"


def test_closing_twice_at_once_stops_every_run_and_the_kernel(simulate):
    server = simulate()
    session = server.open()
    active, waiting = server.submit(session, "sleep 999"), server.submit(session, "result 1")

    async def close_twice():
        await asyncio.gather(*(server.sessions.close(session.id) for _ in range(2)))

    server.call(close_twice())

    assert (active.record.status, active.record.state_lost) == ("cancelled", True)
    assert (waiting.record.status, waiting.record.state_lost) == ("cancelled", False)
    assert server.kernel.exited.done()
    with pytest.raises(SessionClosed):
        server.submit(server.sessions.get(session.id), "result 1")


def test_an_idle_session_gives_up_its_place_and_a_busy_one_keeps_it(simulate):
    server = simulate(session_idle_secs=60, max_sessions=1)
    idle = server.open()
    server.advance(59)
    assert idle.state == "idle"
    server.advance(3)
    assert (idle.state, server.kernel.exited.done()) == ("stopped", True)

    busy = server.open()
    job = server.submit(busy, "sleep 100", background=True)
    server.advance(90)
    with pytest.raises(TooManySessions):
        server.submit(idle, "result 1")
    assert server.finish(job).status == "completed"
    server.call(server.sessions.close(busy.id))
    assert "idle for 60 s" in server.run(idle, "result 1").notices[0].message
