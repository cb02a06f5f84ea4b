"""How a run ended: whether the code ran, whether it stopped, and whether the variables survived."""

from typing import NamedTuple

from ..kernels.kernel import KernelExit
from ..models import RunError, RunStatus
from ..outputs.bounds import one_line, shorten
from ..outputs.terminal import fold
from .state import LiveRun, Stop


class RunOutcome(NamedTuple):
    status: RunStatus
    error: RunError | None
    exit_code: int
    state_lost: bool


def outcome_of(run: LiveRun, ending: KernelExit | None, is_throwaway: bool) -> RunOutcome:
    """`ending` is the kernel's, if it has ended. A throwaway kernel goes after each run."""
    error = _own_error(run)
    # A cancel or timeout that came too late to do anything leaves the outcome as it is.
    took_effect = run.interrupted or run.killed or run.collection_cut or not (run.begun or ending)
    if run.stop and (took_effect or (run.is_over_limit and not ending)):
        lost = bool(ending) or (run.kernel is not None and (is_throwaway or run.stop.takes_kernel))
        return _stopped(run, run.stop, error, ending, lost)
    if ending:
        message = f"The kernel {ending.cause}. The variables are lost."
        died = RunError(type="KernelDied", message=message)
        return RunOutcome("failed", died, ending.exit_code or 1, True)
    if error:
        return RunOutcome("failed", error, run.report.get("exit_code") or 1, is_throwaway)
    return RunOutcome("completed", None, 0, is_throwaway)


def _stopped(
    run: LiveRun, stop: Stop, error: RunError | None, ending: KernelExit | None, lost: bool
) -> RunOutcome:
    if run.kernel is None or run.skipped or run.never_arrived:
        what = "The code did not run."
    elif ending and ending.may_be_running:
        what = f"The kernel {ending.cause}."
    elif run.abandoned:
        what = "It runs in a subshell, and will stop when the call that it is waiting in returns."
    elif run.killed and run.interrupted:
        what = "It did not stop when interrupted, so it was killed."
    elif run.killed:
        what = "The kernel did not respond, so it was killed."
    elif run.collection_cut and not run.interrupted:
        what = "The code had ended, and its files were being collected."
    elif not run.interrupted:
        what = "The code had ended by then."
    elif ending:
        what = f"It was interrupted, and the kernel {ending.cause}."
    elif error is None and run.reply and not run.report.get("exited"):
        what = "It was interrupted, and went on to its end."
    else:
        what = "It was interrupted and has stopped."
    if run.kernel:
        what += " The variables are lost." if lost else " The variables are kept."
    where = error.traceback if error else ""
    told = RunError(type=stop.error_type, message=f"{stop.message} {what}", traceback=where)
    return RunOutcome(stop.status, told, 1, lost)


def _own_error(run: LiveRun) -> RunError | None:
    if run.skipped:
        message = "The code did not run: the kernel skipped it after someone else's error."
        return RunError(type="Aborted", message=message)
    if run.never_arrived:
        message = "The code did not run: the connection to the kernel broke as it was sent."
        return RunError(type="NotDelivered", message=message)
    if run.report:
        return RunError(**run.report["error"]) if "error" in run.report else None
    if run.reply is None and run.record.actor == "agent":
        message = "The kernel finished without saying how the code ended."
        return RunError(type="NoReply", message=message)
    if run.reply and run.reply.content.get("status") == "ok":
        return None
    said = {**(run.reply.content if run.reply else {}), **(run.shown_error or {})}
    if not said:
        return None
    return RunError(
        type=one_line(str(said.get("ename", "Aborted")), 100),
        message=shorten(fold(str(said.get("evalue", ""))).strip(), 500),
        traceback=shorten(fold("\n".join(map(str, said.get("traceback") or []))), 1100),
    )
