"""Wraps each execute request: sets the run up from its metadata, and reports on the reply's."""

from __future__ import annotations

import asyncio
import builtins
import contextlib
import functools
import importlib
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from . import KEY, files, forks, packages, values
from .charts import Charts
from .parents import ParentTracker
from .publisher import OutputPublisher
from .redirects import StreamGuard
from .shell import Shell, ShellExit
from .signals import HandlerGuard, Interrupts
from .streams import Streams
from .subshells import Subshells
from .tracebacks import describe, shorten

# Answering a request takes more frames than some code leaves with `sys.setrecursionlimit`.
_MIN_RECURSION_LIMIT = 200


class RequestState:
    """What is known of the request that the main thread is handling."""

    def __init__(self, request: dict[str, Any] | None) -> None:
        self.request = request
        """Our metadata on it. None for a person's code."""
        self.report: dict[str, Any] = {}
        self.cell_depth = 0
        """Magics such as `%%capture` run a cell within the cell."""
        self.error: BaseException | None = None
        self.value: Any = None
        self.watch: values.AssignmentWatch | None = None
        self.failed_command: ShellExit | None = None
        self.failed_repr: BaseException | None = None
        self.shown: deque[tuple[BaseException, dict[str, str]]] = deque(maxlen=4)


class Runner:
    """Handles the main thread's execute requests. Those of subshells pass through untouched."""

    def __init__(
        self, kernel: Any, outbox: OutputPublisher, streams: Streams, origins: ParentTracker
    ) -> None:
        self.state = RequestState(None)
        self.bash = Shell(streams)
        self._kernel, self._shell = kernel, kernel.shell
        self._outbox, self._streams, self._origins = outbox, streams, origins
        self._charts = Charts(kernel.shell)
        self._subshells = Subshells(kernel)
        self._interrupts = Interrupts(lambda: streams.forked)
        self._handler_guard = HandlerGuard()
        self._stream_guard = StreamGuard()
        self._last_run: dict[str, Any] = {}
        self._queries: dict[str, Callable[..., dict[str, Any]]] = {
            "variables": lambda: {"variables": values.variables(self._shell)},
            "last_run": lambda: self._last_run,
            "installed": packages.installed,
            "enter_workspace": files.settle,
            "settle": files.settle,
            "read": files.read,
            "write": files.write,
        }

        self._handle = kernel.shell_handlers["execute_request"]
        self._execute, self._show = kernel.do_execute, self._shell.showtraceback
        self._show_syntax_error = self._shell.showsyntaxerror
        self._finish_metadata = kernel.finish_metadata
        kernel.shell_handlers["execute_request"] = self._handle_request
        kernel.finish_metadata = self._add_report
        kernel._cancel_on_sigint = self._interrupts.cancelling
        self._shell.showtraceback = self._showtraceback
        self._shell.showsyntaxerror = self._showsyntaxerror
        self._wrap_cells()

    @property
    def request(self) -> dict[str, Any] | None:
        """Our metadata on the request whose code is calling. None while a person's code runs."""
        return None if self._subshells.request_id else self.state.request

    def _wrap_cells(self) -> None:
        """IPython keeps a cell's outcome on the shell, where a subshell's cell overwrites it."""
        execute, run_cell = self._execute, self._shell.run_cell_async
        keep_value = self._shell.displayhook.fill_exec_result

        # ipykernel chooses the arguments by the signatures, which `wraps` keeps.
        @functools.wraps(execute)
        async def do_execute(*args: Any, **kwargs: Any) -> Any:
            if self._subshells.request_id:
                return await execute(*args, **kwargs)
            return await self._do_execute(args, kwargs)

        @functools.wraps(run_cell)
        async def run_cell_async(*args: Any, **kwargs: Any) -> Any:
            pid, error = os.getpid(), None
            try:
                result = await self._run_cell(run_cell(*args, **kwargs))
                error = _error_of(result)
                return result
            finally:
                if os.getpid() != pid:
                    forks.exit_as_a_script_would(error or sys.exc_info()[1])

        def fill_exec_result(value: Any) -> None:
            if not self._subshells.request_id and self.state.cell_depth == 1:
                self.state.value = value
            keep_value(value)

        self._kernel.do_execute = do_execute
        self._shell.run_cell_async = run_cell_async
        self._shell.displayhook.fill_exec_result = fill_exec_result

    async def _run_cell(self, cell: Any) -> Any:
        if self._subshells.request_id:
            with self._subshells.interruptible(self._subshells.request_id):
                return await cell
        state = self.state
        state.cell_depth += 1
        try:
            result = await cell
        finally:
            state.cell_depth -= 1
        if state.cell_depth == 0:
            state.error = _error_of(result)
            sys.setrecursionlimit(max(sys.getrecursionlimit(), _MIN_RECURSION_LIMIT))
        return result

    async def _handle_request(self, stream: Any, ident: Any, message: dict[str, Any]) -> None:
        header = message["header"]
        if not header.get("subshell_id"):
            self.state = RequestState((message.get("metadata") or {}).get(KEY))
            self._interrupts.expect_request()
        if not message["content"].get("silent"):
            self._streams.drain()
            self._origins.enter(header)
        if header.get("subshell_id"):
            with self._subshells.handling(header["msg_id"]):
                await self._handle(stream, ident, message)
        else:
            await self._handle(stream, ident, message)
            self.state.value = None  # else the code could not free it

    def _add_report(self, *args: Any) -> dict[str, Any]:
        report = {} if self._subshells.request_id else self.state.report
        return {**self._finish_metadata(*args), KEY: report}

    async def _do_execute(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        state, request = self.state, self.state.request
        if request and "query" in request:
            state.report = self._answer(request["query"], request.get("arguments", {}))
            return {"status": "ok", "execution_count": self._kernel.execution_count}
        self._shell.displayhook.msg = None  # an interrupt may have left it
        self._stream_guard.before_run()
        try:
            with self._prepared(request) if request else contextlib.nullcontext():
                try:
                    self._handler_guard.release()
                    self._interrupts.allow()
                    reply: dict[str, Any] = await self._execute(*args, **kwargs)
                    if request:
                        state.report = self._outcome(request)
                finally:
                    self._interrupts.forbid()
                    self._handler_guard.guard()
        except BaseException as raised:  # whatever the code broke, the request gets its reply
            error = (
                state.error if state.error is not None and isinstance(raised, Exception) else raised
            )
            with contextlib.suppress(Exception):
                if not any(shown is error for shown, _ in state.shown):
                    self._showtraceback((type(error), error, error.__traceback__))
            state.report = {"error": describe(error, self._shell)[0], "exit_code": 1}
            reply = {"status": "error", "ename": type(error).__name__, "traceback": []}
        if self._streams.forked:  # a fork made outside the cell itself, as in a `__repr__`
            forks.exit_as_a_script_would(None)
        state.report["streams"] = self._stream_guard.after_run(failed="error" in state.report)
        self._streams.drain(final=True)
        state.report["sequence"] = self._outbox.sequence
        if "error" in state.report:
            reply["evalue"] = state.report["error"]["message"]
        if request and "list_files" in request:  # the server is on another machine
            env = request["env"]
            state.report["files"] = files.listing(env["EXEC_OUTPUT_DIR"], request["list_files"])
            self._last_run = {"run_id": env["EXEC_RUN_ID"], "report": state.report}
        return reply

    def _answer(self, query: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            try:
                self._interrupts.allow()  # a __repr__ or a disk can hang
                return self._queries[query](**arguments)
            finally:
                self._interrupts.forbid()
        except BaseException as error:
            return {"failure": str(error) or "it was interrupted"}

    @contextlib.contextmanager
    def _prepared(self, request: dict[str, Any]) -> Iterator[None]:
        os.environ.update(request["env"])
        importlib.invalidate_caches()  # a package may have been installed since the last run
        self._charts.saved.clear()
        if request.get("clean"):
            self.bash.forget()
        with contextlib.ExitStack() as undo:
            with contextlib.suppress(OSError):  # code that writes there gets its own error
                os.makedirs(request["env"]["EXEC_OUTPUT_DIR"], exist_ok=True)
                undo.callback(_remove_if_empty, request["env"]["EXEC_OUTPUT_DIR"])
            try:
                cwd = os.getcwd()
            except FileNotFoundError:  # the folder was deleted under us
                os.chdir(cwd := request["workspace"])
            if request.get("cwd"):
                os.chdir(request["cwd"])
                undo.callback(_return_to, cwd)
                undo.callback(setattr, self.bash, "cwd", self.bash.cwd)
                self.bash.cwd = None
            if request.get("result_variable"):
                watch = values.AssignmentWatch(request["result_variable"], self._shell.user_ns)
                self._shell.ast_transformers.append(watch)
                undo.callback(self._shell.ast_transformers.remove, watch)
                setattr(builtins, watch.BUILTIN, watch)
                undo.callback(vars(builtins).pop, watch.BUILTIN, None)
                self.state.watch = watch
                undo.callback(setattr, self.state, "watch", None)
            yield

    def _outcome(self, request: dict[str, Any]) -> dict[str, Any]:
        report: dict[str, Any] = {"exit_code": 0, "charts": self._charts.saved}
        state = self.state
        error = state.failed_repr if state.error is None else state.error
        if error is None and state.failed_command:
            error = state.failed_command
            self._showtraceback((ShellExit, error, None))
        known = None
        for shown, short in state.shown:
            if shown is error:
                known = short
            else:  # it did not stop the code, as when a figure could not be drawn
                self._streams.write("stderr", f"{short['traceback']}\n".encode())
        if isinstance(error, SystemExit) and error.code in (None, 0):
            report["exited"] = True
        elif error is not None:
            report["error"] = known or describe(error, self._shell)[0]
            status = error.code if isinstance(error, SystemExit) else vars(error).get("returncode")
            report["exit_code"] = status if type(status) is int and 0 < status < 256 else 1
        if state.watch:
            if state.watch.assigned:
                report.update(self._result(self._shell.user_ns[state.watch.name], request))
        elif state.value is not None and error is None:
            report["json"] = values.as_json(state.value, request["max_result_bytes"])
        return report

    def _result(self, value: Any, request: dict[str, Any]) -> dict[str, Any]:
        as_json = values.as_json(value, request["max_result_bytes"])
        if as_json is not None:
            return {"json": as_json}
        text = self._shell.display_formatter.formatters["text/plain"](value) or ""
        return {"text": shorten(text, request["max_result_bytes"])}

    def _showtraceback(self, exc_tuple: Any = None, *args: Any, **kwargs: Any) -> None:
        error = (exc_tuple or sys.exc_info())[1]
        if self._streams.forked:  # it prints the error that ends it, as a script does
            return
        if self.request is None or error is None:
            self._show(exc_tuple, *args, **kwargs)
            return
        if isinstance(error, SystemExit) and error.code in (None, 0):
            return
        if isinstance(error, ShellExit):
            error = error.with_traceback(None)
        sys.last_type, sys.last_value, sys.last_traceback = type(error), error, error.__traceback__
        short, whole = describe(error, self._shell)
        self.state.shown.append((error, short))
        if self._shell.displayhook.msg is not None:  # the result is being formatted
            self.state.failed_repr = error
        self._shell._showtraceback(type(error), short["message"], whole)

    def _showsyntaxerror(self, *args: Any, **kwargs: Any) -> None:
        if self.request is None:
            self._show_syntax_error(*args, **kwargs)
        else:
            self._showtraceback()


def _error_of(result: Any) -> BaseException | None:
    before: BaseException | None = result.error_before_exec
    return result.error_in_exec if before is None else before


def _remove_if_empty(folder: str) -> None:
    with contextlib.suppress(OSError):
        if os.name == "posix":  # held open, so that the disk frees it after the reply has left
            asyncio.get_running_loop().call_soon(os.close, os.open(folder, os.O_DIRECTORY))
        os.rmdir(folder)


def _return_to(folder: str) -> None:
    with contextlib.suppress(OSError):
        os.chdir(folder)
