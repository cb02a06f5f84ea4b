"""A run's state and outcome, for every order in which things can happen."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_exec_agent.inkernel.protocol import KEY
from jupyter_exec_agent.kernels.connection import Message
from jupyter_exec_agent.kernels.kernel import KernelExit
from jupyter_exec_agent.runs.outcome import outcome_of
from jupyter_exec_agent.runs.state import (
    CANCELLED,
    CLOSED,
    Intervention,
    Phase,
    RunState,
    Stop,
)


def message(channel, kind, content, metadata=None):
    return Message(channel, kind, "kernel", {}, metadata or {}, content)


START = message("iopub", "execute_input", {})
IDLE = message("iopub", "status", {"execution_state": "idle"})
OK = message("shell", "execute_reply", {"status": "ok"})
FAILED = message(
    "shell", "execute_reply", {}, {KEY: {"error": {"type": "ValueError", "message": "no"}}}
)
ABORTED = message("shell", "execute_reply", {"status": "aborted"})
PING_REPLY = message("shell", "kernel_info_reply", {})
TIMEOUT = Stop("timeout", "Timeout", "Too slow.")
OVER_LIMIT = Stop("failed", "MemoryLimit", "Too large.")

EVENTS = {
    "start": lambda state: state.on_message(START),
    "idle": lambda state: state.on_message(IDLE),
    "ok": lambda state: state.on_message(OK),
    "failed": lambda state: state.on_message(FAILED),
    "aborted": lambda state: state.on_message(ABORTED),
    "ping-reply": lambda state: state.on_ping_answer(PING_REPLY),
    "ping-idle": lambda state: state.on_ping_answer(IDLE),
    "suspect": RunState.on_loss_suspected,
    "lost": RunState.on_request_lost,
    "cancel": lambda state: state.on_stop_requested(CANCELLED),
    "close": lambda state: state.on_stop_requested(CLOSED),
    "timeout": lambda state: state.on_stop_requested(TIMEOUT),
    "limit": lambda state: state.on_stop_requested(OVER_LIMIT),
    "interrupt": RunState.on_interrupted,
    "kill": RunState.on_killed,
    "abandon": RunState.on_abandoned,
    "slow-files": RunState.on_collection_timed_out,
}
STOPPED = KernelExit("was stopped")
CRASHED = KernelExit("was killed by SIGSEGV", 139)
UNREACHABLE = KernelExit("could not be reached", may_be_running=True)


def after(events, **options):
    state = RunState(**options)
    state.on_sent()
    for event in events.split():
        EVENTS[event](state)
    return state


@pytest.mark.parametrize(
    "order", [" ".join(order) for order in itertools.permutations(["start", "ok", "idle"])]
)
def test_a_run_is_answered_by_its_reply_and_its_idle_status_in_any_order(order):
    assert after(order).phase is Phase.ANSWERED
    for missing in ("ok", "idle"):
        assert after(order.replace(missing, "")).phase is not Phase.ANSWERED


@pytest.mark.parametrize(
    ("events", "phase"),
    [
        ("start ping-reply ping-idle", Phase.EXECUTING),
        ("start idle ping-reply", Phase.ANSWERED),
        ("start ok ping-idle", Phase.ANSWERED),
        ("start ok ping-reply", Phase.AWAITING_IDLE),
        ("suspect ping-reply", Phase.AWAITING_IDLE),
        ("suspect ping-idle ping-reply", Phase.ANSWERED),
    ],
)
def test_a_pings_answer_replaces_only_a_message_that_is_known_to_be_lost(events, phase):
    assert after(events).phase is phase


def test_a_persons_run_is_answered_by_the_idle_status_alone():
    state = after("start failed idle", expects_reply=False)
    assert (state.phase, outcome_of(state, None).status) == (Phase.ANSWERED, "completed")


@pytest.mark.parametrize(
    ("events", "kernel_exit", "status", "error_type", "state_lost", "says"),
    [
        ("start failed idle", None, "failed", "ValueError", False, "no"),
        ("start", CRASHED, "failed", "KernelDied", True, "SIGSEGV"),
        ("start cancel", CRASHED, "failed", "KernelDied", True, "SIGSEGV"),
        ("aborted idle", None, "failed", "Aborted", False, "did not run"),
        ("lost", None, "failed", "NotDelivered", False, "did not run"),
        ("start lost idle", None, "failed", "NoReply", False, "without saying"),
        ("cancel aborted idle", None, "cancelled", "Cancelled", False, "did not run"),
        ("start cancel interrupt failed", None, "cancelled", "Cancelled", False, "has stopped"),
        ("start close interrupt failed", None, "cancelled", "Cancelled", True, "are lost"),
        ("start timeout cancel interrupt ok", None, "timeout", "Timeout", False, "to its end"),
        ("start timeout interrupt", CRASHED, "timeout", "Timeout", True, "SIGSEGV"),
        ("start timeout interrupt kill", STOPPED, "timeout", "Timeout", True, "did not stop"),
        ("timeout kill", STOPPED, "timeout", "Timeout", True, "did not respond"),
        ("timeout kill", UNREACHABLE, "timeout", "Timeout", True, "not be reached"),
        ("start cancel interrupt abandon", None, "cancelled", "Cancelled", False, "subshell"),
        ("start ok idle cancel slow-files", None, "cancelled", "Cancelled", False, "its files"),
        ("start ok idle limit", None, "failed", "MemoryLimit", False, "had ended"),
    ],
)
def test_an_outcome_says_what_happened(events, kernel_exit, status, error_type, state_lost, says):
    outcome = outcome_of(after(events), kernel_exit)
    assert (outcome.status, outcome.error.type) == (status, error_type)
    assert outcome.state_lost == state_lost
    assert says in outcome.error.message


@settings(max_examples=300)
@given(
    events=st.lists(st.sampled_from(list(EVENTS)), max_size=10),
    kernel_exit=st.sampled_from([None, STOPPED, CRASHED, UNREACHABLE]),
    discards_kernel=st.booleans(),
)
def test_an_outcome_never_contradicts_the_state(events, kernel_exit, discards_kernel):
    state, phases = after(""), []
    for event in events:
        EVENTS[event](state)
        phases.append(state.phase.value)
    before = dict(vars(state))

    outcome = outcome_of(state, kernel_exit, discards_kernel=discards_kernel)

    assert vars(state) == before
    assert phases == sorted(phases)
    assert (outcome.status == "completed") == (outcome.error is None) == (outcome.exit_code == 0)
    if outcome.status == "completed":
        assert state.reply is OK
        assert kernel_exit is None
        assert state.stop is None or state.intervention is Intervention.NONE
    if outcome.status in ("cancelled", "timeout"):
        assert outcome.status == state.stop.status
    if kernel_exit or discards_kernel:
        assert outcome.state_lost
    if "start" in events and outcome.error:
        assert "did not run" not in outcome.error.message
