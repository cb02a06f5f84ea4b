"""Takes each execute request from its arrival to its reply."""

from __future__ import annotations

import contextlib
from typing import Any

from . import files, forks, patches
from .bash import Bash
from .checkpoints import Checkpoints
from .error_display import ErrorDisplay
from .figures import FigureObserver
from .modules import ModuleWatcher
from .notebook_folders import NotebookFolders
from .parents import ParentTracker
from .protocol import KEY, RunReport, RunSetup
from .publisher import OutputPublisher
from .queries import QueryHandler
from .report import build_report
from .request import CurrentRequest, RequestState
from .run_setup import apply_setup
from .signals import HandlerGuard, InterruptGate
from .stream_guard import StreamGuard
from .streams import Streams
from .subshells import Subshells
from .tracebacks import describe


class Runner:
    """Handles the main thread's execute requests: runs, queries and a person's cells.

    A subshell's requests pass through to ipykernel, and get no report.
    """

    def __init__(
        self,
        kernel: Any,
        current: CurrentRequest,
        subshells: Subshells,
        publisher: OutputPublisher,
        streams: Streams,
        parents: ParentTracker,
        bash: Bash,
        figures: FigureObserver,
        modules: ModuleWatcher,
        checkpoints: Checkpoints | None,
    ) -> None:
        self._kernel = kernel
        self._shell = kernel.shell
        self._current = current
        self._subshells = subshells
        self._publisher = publisher
        self._streams = streams
        self._parents = parents
        self._bash = bash
        self._figures = figures
        self._checkpoints = checkpoints
        self._interrupts = InterruptGate(lambda: streams.forked)
        self._handler_guard = HandlerGuard()
        self._stream_guard = StreamGuard()
        self._errors = ErrorDisplay(self._shell, current, streams)
        self._modules = modules
        self._notebook_folders = NotebookFolders(modules)
        self._queries = QueryHandler(self._shell, self._interrupts, checkpoints)

        patches.wrap_execute_request(kernel, self._handle_request)
        patches.wrap_do_execute(kernel, self._execute)
        patches.add_reply_metadata(kernel, self._reply_metadata)
        patches.replace_cancel_on_sigint(kernel, self._interrupts.cancel_on_interrupt)

    async def _handle_request(
        self, handle: patches.AsyncFunction, stream: Any, ident: Any, message: dict[str, Any]
    ) -> None:
        """First step. ipykernel's `handle` then calls `_execute` and `_reply_metadata`."""
        header = message["header"]
        in_subshell = bool(header.get("subshell_id"))
        if not in_subshell:
            metadata = message.get("metadata") or {}
            self._current.state = RequestState(
                metadata.get(KEY), message["content"].get("code", "")
            )
            self._interrupts.reset()
        code = message["content"].get("code", "")
        is_silent = message["content"].get("silent")
        if not is_silent:
            self._streams.drain()  # what is waiting belongs to an earlier request
            self._parents.enter(header)
            if self._checkpoints:
                self._checkpoints.before_code()
        if in_subshell:
            with self._subshells.handling(header["msg_id"]):
                await handle(stream, ident, message)
        else:
            await handle(stream, ident, message)
            # Else the code could not free the value.
            self._current.state.value = self._current.state.value_table = None
        if self._checkpoints and not is_silent and str(code).strip():
            self._checkpoints.after_code(header["msg_id"], str(code))

    async def _execute(self, execute: patches.AsyncFunction, /, *args: Any, **kwargs: Any) -> Any:
        """Second step: runs the code by ipykernel's `execute`, and returns the reply's content."""
        if self._subshells.request_id:
            return await execute(*args, **kwargs)
        state = self._current.state
        if state.query:
            state.reply_metadata = self._queries.answer(state.query)
            return {"status": "ok", "execution_count": self._kernel.execution_count}

        patches.discard_unfinished_result(self._shell)
        self._stream_guard.before_run()
        report: RunReport = {}
        try:
            with self._set_up(state):
                try:
                    self._handler_guard.release()
                    self._interrupts.allow()
                    reply = await execute(*args, **kwargs)
                    if state.setup and "restore" in state.setup and self._checkpoints:
                        report = {"restored": self._checkpoints.restore(state.setup["restore"])}
                    elif state.setup:
                        report = self._report(state, state.setup)
                finally:
                    self._interrupts.forbid()
                    self._handler_guard.guard()
        except BaseException as raised:  # whatever the code broke, the request gets its reply
            error = self._show_escaped_error(state, raised)
            report = {"error": describe(error, self._shell).report, "exit_code": 1}
            reply = {"status": "error", "ename": type(error).__name__, "traceback": []}

        self._finish(state, report)
        if "error" in report:
            reply["evalue"] = report["error"]["message"]
        return reply

    def _reply_metadata(self) -> dict[str, Any]:
        """Last step, as ipykernel sends the reply."""
        return {KEY: {} if self._subshells.request_id else self._current.state.reply_metadata}

    def _set_up(self, state: RequestState) -> contextlib.AbstractContextManager[None]:
        if not state.setup:
            return contextlib.nullcontext()
        self._figures.before_run()
        self._modules.before_run()
        return apply_setup(state.setup, state, self._shell, self._bash, self._notebook_folders)

    def _report(self, state: RequestState, setup: RunSetup) -> RunReport:
        error = state.failed_repr if state.error is None else state.error
        if error is None and state.failed_command:
            error = state.failed_command
            self._errors.show(error)
        self._errors.print_others(error)
        report = build_report(error, state, self._shell, setup["max_result_bytes"])
        report.update(self._figures.after_run(setup, failed="error" in report))
        if "script" not in setup:  # shell code uses none of the kernel's modules
            report.update(self._modules.after_run(state.code))
        return report

    def _show_escaped_error(self, state: RequestState, raised: BaseException) -> BaseException:
        """Shows and returns the error to blame when an exception gets past IPython."""
        error = raised
        if state.error is not None and isinstance(raised, Exception):
            error = state.error  # it came first, and handling it is what failed
        with contextlib.suppress(Exception):
            if not any(shown is error for shown, _ in state.shown_errors):
                self._errors.show(error)
        return error

    def _finish(self, state: RequestState, report: RunReport) -> None:
        """Repairs the streams, sends the last output, and completes the report."""
        if self._streams.forked:  # a fork made outside the cell itself, as in a `__repr__`
            forks.exit_as_a_script_would(None)
        state.reply_metadata = report
        report["streams"] = self._stream_guard.after_run(failed="error" in report)
        self._streams.drain(final=True)
        report["sequence"] = self._publisher.sequence
        setup = state.setup
        if setup and "list_files" in setup:  # the server is on another machine
            report["files"] = files.listing(setup["env"]["EXEC_OUTPUT_DIR"], setup["list_files"])
            self._queries.last_run = {"run_id": setup["env"]["EXEC_RUN_ID"], "report": report}
