"""A run's final status, as a pure function of its state.

An outcome says whether the code ran, whether it stopped, and whether the variables survived.
"""

import json
from typing import NamedTuple

from pydantic import JsonValue

from ..kernels.kernel import KernelExit
from ..models import Notice, RunError, RunStatus
from ..outputs.bounds import one_line, shorten
from ..outputs.terminal import fold
from .state import Delivery, Intervention, Phase, RunState, Stop


class RunOutcome(NamedTuple):
    """How a run ended."""

    status: RunStatus
    error: RunError | None
    exit_code: int
    state_lost: bool
    result: JsonValue = None
    result_for_model: str | None = None


def outcome_of(
    state: RunState, kernel_exit: KernelExit | None, *, discards_kernel: bool = False
) -> RunOutcome:
    """`kernel_exit` is None while the kernel lives. A clean session discards it after each run."""
    error = _code_error(state)
    if state.stop and _stop_took_effect(state, kernel_exit):
        return _stopped_outcome(state, state.stop, error, kernel_exit, discards_kernel)
    if kernel_exit:
        message = f"The kernel {kernel_exit.cause}. The variables are lost."
        died = RunError(type="KernelDied", message=message)
        return RunOutcome("failed", died, kernel_exit.exit_code or 1, state_lost=True)
    if error:
        exit_code = state.report.get("exit_code") or 1
        return RunOutcome("failed", error, exit_code, state_lost=discards_kernel)
    return RunOutcome("completed", None, 0, state_lost=discards_kernel)


def failure(error_type: str, message: str, *, state_lost: bool) -> RunOutcome:
    """The outcome of a run that failed through no fault of its code."""
    return RunOutcome("failed", RunError(type=error_type, message=message), 1, state_lost)


def result_of(state: RunState, result_variable: str | None, result_text: str | None) -> JsonValue:
    """The run's value, as JSON if it has that form. `result_text` is how it was displayed."""
    report = state.report
    if (encoded := report.get("json")) is not None:
        value: JsonValue = json.loads(encoded)
        return value
    return (result_text or report.get("text")) if result_variable else result_text


def reported_notices(state: RunState) -> list[Notice]:
    """The notices for what the kernel reported."""
    notices = []
    if streams := state.report.get("streams"):
        notices.append(Notice(code="stream_replaced", message=one_line(str(streams), 600)))
    if glyphs := state.report.get("missing_glyphs"):
        message = (
            f"A chart shows boxes, as its fonts are missing glyphs for: {one_line(str(glyphs))}. "
            "Reword the labels, or name an installed font that has them."
        )
        notices.append(Notice(code="missing_glyphs", message=message))
    if fonts := state.report.get("missing_fonts"):
        message = f"Charts use another font in place of {one_line(str(fonts))} (not installed)."
        notices.append(Notice(code="font_substituted", message=message))
    if state.report.get("exited"):
        message = "The code called exit(), which ended the run there. The session goes on."
        notices.append(Notice(code="exited", message=message))
    return notices


def _stop_took_effect(state: RunState, kernel_exit: KernelExit | None) -> bool:
    """A cancel or a timeout that came too late to do anything does not change the outcome."""
    if state.intervention is not Intervention.NONE or state.collection_timed_out:
        return True
    if kernel_exit:
        return False
    return not state.has_started or state.is_over_limit


def _stopped_outcome(
    state: RunState,
    stop: Stop,
    error: RunError | None,
    kernel_exit: KernelExit | None,
    discards_kernel: bool,
) -> RunOutcome:
    message = f"{stop.message} {_how_it_stopped(state, error, kernel_exit)}"
    state_lost = False
    if state.phase is not Phase.QUEUED:
        state_lost = kernel_exit is not None or discards_kernel or stop.stops_kernel
        message += " The variables are lost." if state_lost else " The variables are kept."
    traceback = error.traceback if error else ""
    stop_error = RunError(type=stop.error_type, message=message, traceback=traceback)
    return RunOutcome(stop.status, stop_error, 1, state_lost)


def _how_it_stopped(state: RunState, error: RunError | None, kernel_exit: KernelExit | None) -> str:
    if state.phase is Phase.QUEUED or state.was_skipped or state.delivery is Delivery.LOST:
        return "The code did not run."
    if kernel_exit and kernel_exit.may_be_running:
        return f"The kernel {kernel_exit.cause}."
    match state.intervention:
        case Intervention.ABANDONED:
            return (
                "It runs in a subshell, and will stop when the call that it is waiting in returns."
            )
        case Intervention.KILLED_AFTER_INTERRUPT:
            return "It did not stop when interrupted, so it was killed."
        case Intervention.KILLED_UNRESPONSIVE:
            return "The kernel did not respond, so it was killed."
        case Intervention.NONE if state.collection_timed_out:
            return "The code had ended, and its files were being collected."
        case Intervention.NONE:
            return "The code had ended by then."
    if kernel_exit:
        return f"It was interrupted, and the kernel {kernel_exit.cause}."
    if error is None and state.reply and not state.report.get("exited"):
        return "It was interrupted, and went on to its end."
    return "It was interrupted and has stopped."


def _code_error(state: RunState) -> RunError | None:
    """The error that the run has, leaving aside any stop and the kernel's exit."""
    if state.was_skipped:
        message = "The code did not run: the kernel skipped it after someone else's error."
        return RunError(type="Aborted", message=message)
    if state.delivery is Delivery.LOST:
        message = "The code did not run: the connection to the kernel broke as it was sent."
        return RunError(type="NotDelivered", message=message)
    if report := state.report:
        return RunError(**report["error"]) if "error" in report else None
    if state.reply is None and state.expects_reply:
        message = "The kernel finished without saying how the code ended."
        return RunError(type="NoReply", message=message)
    return _protocol_error(state)


def _protocol_error(state: RunState) -> RunError | None:
    """The error in Jupyter's standard messages, for a run that `inkernel` did not report on."""
    reply = state.reply.content if state.reply else {}
    content = {**reply, **(state.error_output or {})}
    if not content or reply.get("status") == "ok":
        return None
    traceback = "\n".join(map(str, content.get("traceback") or []))
    return RunError(
        type=one_line(str(content.get("ename", "Aborted")), 100),
        message=shorten(fold(str(content.get("evalue", ""))).strip(), 500),
        traceback=shorten(fold(traceback), 1100),
    )
