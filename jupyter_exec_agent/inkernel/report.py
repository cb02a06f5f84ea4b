"""Turns the way a run ended into the exit code, the error and the result of its report."""

from __future__ import annotations

from typing import Any

from .protocol import ErrorReport, RunReport
from .request import RequestState
from .text import shorten
from .tracebacks import describe
from .values import as_json


def build_report(
    error: BaseException | None, state: RequestState, shell: Any, max_result_bytes: int
) -> RunReport:
    report: RunReport = {"exit_code": 0}
    if is_clean_exit(error):
        report["exited"] = True
    elif error is not None:
        report["error"] = _error_report(error, state, shell)
        report["exit_code"] = _exit_code(error)

    if state.watch:
        if state.watch.assigned:
            value = shell.user_ns[state.watch.name]
            report.update(_result_variable(value, shell, max_result_bytes))
    elif state.value is not None and error is None:
        # The value's text has already been sent, as an `execute_result`.
        report["json"] = as_json(state.value, max_result_bytes)
    return report


def is_clean_exit(error: BaseException | None) -> bool:
    return isinstance(error, SystemExit) and error.code in (None, 0)


def _error_report(error: BaseException, state: RequestState, shell: Any) -> ErrorReport:
    for shown, report in reversed(state.shown_errors):
        if shown is error:
            return report
    return describe(error, shell).report


def _exit_code(error: BaseException) -> int:
    """The code's own status, or a failed child process's, if it is one that a process can have."""
    status = error.code if isinstance(error, SystemExit) else vars(error).get("returncode")
    return status if type(status) is int and 0 < status < 256 else 1


def _result_variable(value: Any, shell: Any, max_bytes: int) -> RunReport:
    encoded = as_json(value, max_bytes)
    if encoded is not None:
        return {"json": encoded}
    text = shell.display_formatter.formatters["text/plain"](value) or ""
    return {"text": shorten(text, max_bytes)}
