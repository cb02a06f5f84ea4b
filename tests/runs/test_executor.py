"""The executor and its watchdog, against an in-memory kernel and a fake clock."""

import itertools
from unittest import mock

import pytest

from jupyter_exec_agent.errors import StorageUnavailable
from jupyter_exec_agent.kernels.kernel import KernelExit
from jupyter_exec_agent.models import Notice
from jupyter_exec_agent.runs.hooks import RunHook
from jupyter_exec_agent.runs.state import CANCELLED
from jupyter_exec_agent.sessions import factory

from ..support.simulation import notice_codes


def summary(record):
    return record.status, record.error and record.error.type, record.state_lost


@pytest.mark.parametrize("instrumented", [True, False])
@pytest.mark.parametrize("slow_channel", ["shell", "iopub"])
def test_a_run_ends_only_once_both_channels_have_answered(simulate, instrumented, slow_channel):
    server = simulate(instrumented=instrumented)
    session = server.open()
    server.kernel.connection.delays[slow_channel] = itertools.repeat(0.3)

    good = server.run(session, "print a; display b; print c")
    bad = server.run(session, "print a; raise")

    assert (summary(good), server.stdout(good)) == (("completed", None, False), "a\nb\nc\n")
    assert (summary(bad), server.stdout(bad)) == (("failed", "ValueError", False), "a\n")


def test_a_run_is_stored_as_running_before_its_code_is_sent(simulate):
    server, stored_when_sent = simulate(), []
    session = server.open()

    def spy(kind, message_id):
        if kind == "execute_request" and message_id.startswith("run-"):
            stored_when_sent.append(server.store.run(message_id).status)

    server.kernel.connection.loses = spy
    server.submit(session, "sleep 1")
    assert server.run(session, "result 42").result == 42
    assert stored_when_sent == ["running", "running"]


def test_a_timeout_interrupts_the_code_and_keeps_the_kernel(simulate):
    server = simulate()
    session, started = server.open(), server.now
    record = server.run(session, "print a; sleep 999", timeout_secs=30)
    assert summary(record) == ("timeout", "Timeout", False)
    assert server.now - started == pytest.approx(30, abs=0.2)
    assert server.kernel.interrupted == [record.run_id]


def test_code_that_ignores_two_interrupts_is_killed_after_the_grace_period(simulate):
    server = simulate(interrupt_grace_secs=8)
    session, started = server.open(), server.now
    record = server.run(session, "stubborn; sleep 999", timeout_secs=2)
    assert summary(record) == ("timeout", "Timeout", True)
    assert server.now - started == pytest.approx(10, abs=0.3)
    assert server.kernel.interrupted == [record.run_id] * 2
    assert server.kernel.exited.done()


def test_a_frozen_kernel_is_killed_without_an_interrupt(simulate):
    server = simulate()
    session = server.open()
    server.kernel.freeze()
    record = server.run(session, "print a", timeout_secs=1)
    assert summary(record) == ("timeout", "Timeout", True)
    assert "did not respond" in record.error.message


def test_a_cancel_waits_for_the_code_to_start_before_it_interrupts(simulate):
    server = simulate()
    session = server.open()
    server.kernel.send_from_console("sleep 2", silent=True)
    run = server.submit(session, "sleep 999")
    run.ask_to_stop(CANCELLED)
    assert summary(server.finish(run)) == ("cancelled", "Cancelled", False)
    assert server.kernel.interrupted == [run.id]


def test_a_cancel_after_the_reply_changes_nothing(simulate):
    server = simulate()
    session = server.open()
    server.kernel.connection.delays["iopub"] = itertools.chain([0, 0], itertools.repeat(0.4))
    run = server.submit(session, "result 1")
    server.advance(0.2)
    run.ask_to_stop(CANCELLED)
    assert summary(server.finish(run)) == ("completed", None, False)


def test_a_kernels_exit_fails_the_run_and_keeps_the_text_that_it_had_not_sent(simulate):
    server = simulate()
    run = server.submit(server.open(), "print sent; sleep 999")
    server.advance(1)
    server.kernel.unsent["stdout"] = "unsent\n"
    server.kernel.exit(KernelExit("exited with code 3", 3))
    record = server.finish(run)
    assert (summary(record), record.exit_code) == (("failed", "KernelDied", True), 3)
    assert server.stdout(record) == "sent\nunsent\n"


def test_a_request_that_the_kernel_skipped_is_sent_again(simulate):
    server = simulate()
    session = server.open()
    server.kernel.send_from_console("sleep 1; raise", silent=True)
    record = server.run(session, "result 1")
    assert (record.status, server.kernel.executed.count(record.run_id)) == ("completed", 1)


def test_late_output_goes_to_its_own_run_and_the_next_run_is_told(simulate):
    server = simulate()
    session = server.open()
    early = server.run(session, "later 50 late")
    for number in range(20):  # more than the router keeps in memory
        server.run(session, f"result {number}")
    current = server.run(session, "sleep 55; print mine")
    assert server.stdout(server.store.run(early.run_id)) == "late\n"
    assert (server.stdout(current), notice_codes(current)) == ("mine\n", ["late_output"])


@pytest.mark.parametrize(
    "lost", [["idle"], ["execute_reply"], ["execute_input", "execute_reply", "idle"]], ids="+".join
)
def test_a_remote_run_whose_messages_are_lost_still_gets_its_result(simulate, lost):
    server = simulate(is_local=False)
    session = server.open()
    server.kernel.connection.loses = lambda kind, parent: kind in lost and "run-" in parent
    record = server.run(session, "result 42")
    assert (summary(record), record.result) == (("completed", None, False), 42)


def test_a_request_that_never_reached_a_remote_kernel_is_said_not_to_have_run(simulate):
    server = simulate(is_local=False)
    session = server.open()
    server.kernel.connection.loses = lambda kind, parent: "run-" in parent
    assert summary(server.run(session, "result 42")) == ("failed", "NotDelivered", False)


def test_lost_output_is_counted_while_the_run_goes_on_and_at_its_end(simulate):
    server, streams = simulate(is_local=False), itertools.count()
    session = server.open()
    server.kernel.connection.loses = lambda kind, _: kind == "stream" and next(streams) != 1
    run = server.submit(session, "print a; print b; sleep 2; print c")
    server.advance(1)
    assert run.flushed_record().notices[0].message.startswith("1 output message")
    (notice,) = server.finish(run).notices
    assert (notice.code, notice.message[:16]) == ("output_missed", "2 output message")


def test_after_an_outage_a_plain_kernels_lost_reply_is_not_taken_for_success(simulate):
    server = simulate(is_local=False, instrumented=False)
    session = server.open()
    run = server.submit(session, "sleep 1")
    server.advance(0.5)
    server.kernel.connection.loses = lambda kind, parent: parent == run.id
    server.advance(2)
    server.kernel.reconnect_count += 1
    record = server.finish(run)
    assert (record.error.type, notice_codes(record)) == ("NoReply", ["output_missed"])


def disk_is_full(server):
    error = StorageUnavailable("The disk is full.", "Free some space.")
    return mock.patch.object(server.store, "save_run", side_effect=error)


def test_code_is_not_sent_if_its_start_cannot_be_stored(simulate):
    server = simulate()
    session = server.open()
    first, second = server.submit(session, "sleep 1"), server.submit(session, "result 1")
    with disk_is_full(server):
        server.finish(second)
        assert server.sessions.find_run(first.id)[0].status == "completed"
        assert notice_codes(first.record) == ["record_incomplete"]
    server.errors.clear()
    server.advance(2)

    assert second.id not in server.kernel.executed
    assert server.store.run(first.id).status == "completed"
    stored = server.store.run(second.id)
    assert (summary(stored), stored.started_at) == (("failed", "StorageUnavailable", False), None)


def test_an_internal_error_while_code_runs_stops_the_kernel(simulate):
    server = simulate()
    run = server.submit(server.open(), "sleep 999", timeout_secs=1)
    with mock.patch.object(server.kernel, "interrupt", side_effect=RuntimeError("a bug")):
        assert summary(server.finish(run)) == ("failed", "InternalError", True)
    server.advance(1)
    assert server.kernel.exited.done()
    assert "a bug" in server.errors.pop()


class Spy(RunHook):
    def __init__(self):
        self.calls = []
        self.finished_at = None

    async def before_run(self, run):
        self.calls.append(("before", run.record.status, run.kernel))
        return [Notice(code="before", message="")]

    async def after_run(self, run, outcome):
        self.calls.append(("after", run.record.status, outcome.status, outcome.result))
        self.finished_at = run.record.finished_at
        if run.request.description == "break the hook":
            raise RuntimeError("a bug")
        return [Notice(code="after", message="")]


@pytest.fixture
def hook(monkeypatch):
    spy = Spy()
    monkeypatch.setattr(factory, "LoopDetector", lambda: spy)
    return spy


def test_hooks_run_before_the_code_is_sent_and_before_the_status_is_final(simulate, hook):
    server = simulate()
    record = server.run(server.open(), "result 1")
    assert hook.calls == [("before", "running", None), ("after", "running", "completed", 1)]
    assert notice_codes(record) == ["before", "after"]


def test_a_hook_that_raises_fails_its_run_and_spares_the_kernel(simulate, hook):
    server = simulate()
    session = server.open()
    record = server.run(session, "result 1", description="break the hook")
    assert (summary(record), record.result) == (("failed", "InternalError", False), None)
    assert "a bug" in server.errors.pop()
    assert not server.run(session, "result 2").fresh_kernel


def test_a_hook_that_raises_leaves_a_clean_session_clean(simulate, hook):
    server = simulate()
    session = server.open(clean=True)
    server.run(session, "result 1", description="break the hook")
    assert "a bug" in server.errors.pop()
    assert server.run(session, "result 2").fresh_kernel


def test_a_run_has_ended_before_its_hooks_are_called(simulate, hook):
    server = simulate()
    record = server.run(server.open(), "result 1")
    assert record.finished_at == hook.finished_at
