"""Turns the way a run ended into the exit code, the error and the result of its report."""

from __future__ import annotations

from typing import Any

from .protocol import ErrorReport, RunReport
from .request import RequestState
from .text import shorten
from .tracebacks import describe
from .values import as_json, exact_literal


def build_report(
    error: BaseException | None, state: RequestState, shell: Any, max_result_bytes: int
) -> RunReport:
    report: RunReport = {"exit_code": 0}
    if is_clean_exit(error):
        report["exited"] = True
    elif error is not None:
        report["error"] = _error_report(error, state, shell)
        report["exit_code"] = _exit_code(error)

    if state.watch and state.watch.assigned:
        state.value = shell.user_ns[state.watch.name]
        report.update(_plain_data(state.value, max_result_bytes))
        if "json" not in report:
            text = shell.display_formatter.formatters["text/plain"](state.value) or ""
            report["text"] = shorten(text, max_result_bytes)
    elif not state.watch and state.value is not None and error is None:
        # The value's text has already been sent, as an `execute_result`.
        report.update(_plain_data(state.value, max_result_bytes))

    if state.value_table and state.value_table[0] is state.value:
        report["text_for_model"] = state.value_table[1]
    if tables := {text: dense for text, dense in state.tables.items() if dense}:
        report["tables"] = tables
        if type(state.value) is str and state.value in tables:  # from `to_string`
            report["text_for_model"] = tables[state.value]
    if state.used_own_loop:
        report["used_own_loop"] = True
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


def _plain_data(value: Any, max_bytes: int) -> RunReport:
    """Empty unless the value has a JSON form that fits."""
    encoded = as_json(value, max_bytes)
    if encoded is None:
        return {}
    report: RunReport = {"json": encoded}
    if literal := exact_literal(value):
        report["text_for_model"] = shorten(literal, 2 * max_bytes)
    return report
