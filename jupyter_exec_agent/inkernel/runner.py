"""Wraps each execute request: sets the run up from its metadata, and reports on the reply's."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from . import KEY, files, packages, values
from .charts import Charts
from .origins import Origins
from .outbox import Outbox
from .shell import Shell, ShellExit
from .streams import Streams
from .tracebacks import describe, shorten


class Runner:
    def __init__(self, kernel: Any, outbox: Outbox, streams: Streams, origins: Origins) -> None:
        self.request: dict[str, Any] | None = None  # None while a person's code runs
        self.watch: values.AssignmentWatch | None = None
        self.bash = Shell(streams)
        self.failed_command: ShellExit | None = None
        self._kernel, self._shell = kernel, kernel.shell
        self._outbox, self._streams, self._origins = outbox, streams, origins
        self._charts = Charts(kernel.shell)
        self._report: dict[str, Any] = {}
        self._failed_repr: BaseException | None = None
        self._shown: deque[tuple[BaseException, dict[str, str]]] = deque(maxlen=4)
        self._interruptible = self._interrupted = False
        self._last_run: dict[str, Any] = {}
        self._queries: dict[str, Callable[..., dict[str, Any]]] = {
            "variables": lambda: {"variables": values.variables(self._shell)},
            "last_run": lambda: self._last_run,
            "installed": packages.installed,
            "settle": files.settle,
            "read": files.read,
            "write": files.write,
        }

        self._handle = kernel.shell_handlers["execute_request"]
        self._execute, self._show = kernel.do_execute, self._shell.showtraceback
        self._show_syntax_error = self._shell.showsyntaxerror
        finish_metadata = kernel.finish_metadata
        kernel.shell_handlers["execute_request"] = self._handle_request
        kernel.do_execute = self._do_execute
        kernel.finish_metadata = lambda *args: {**finish_metadata(*args), KEY: self._report}
        kernel._cancel_on_sigint = self._interrupt_coroutine
        self._shell.showtraceback = self._showtraceback
        self._shell.showsyntaxerror = self._showsyntaxerror

    async def _handle_request(self, stream: Any, ident: Any, message: dict[str, Any]) -> None:
        self.request = (message.get("metadata") or {}).get(KEY)
        self._report, self._interrupted = {}, False
        if threading.current_thread() is threading.main_thread():
            # Set before the kernel announces the run. An interrupt that comes before the code
            # starts is kept for it, and one that comes after the code has ended is dropped.
            signal.signal(signal.SIGINT, self._on_interrupt)
        if not message["content"].get("silent"):
            self._streams.drain()
            self._origins.enter(message["header"])
        await self._handle(stream, ident, message)

    def _allow_interrupts(self) -> None:
        self._interruptible = True
        if self._interrupted:
            raise KeyboardInterrupt

    def _on_interrupt(self, *_: Any) -> None:
        self._interrupted = True
        if self._interruptible or self._streams.forked:
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def _interrupt_coroutine(self, task: asyncio.Future[Any]) -> Iterator[None]:
        """Unlike ipykernel's, this wakes the loop, and reaches blocking code between awaits."""
        loop = asyncio.get_running_loop()

        def on_interrupt(*_: Any) -> None:
            if asyncio.current_task(loop) is task:
                raise KeyboardInterrupt
            loop.call_soon_threadsafe(task.cancel)

        previous = signal.signal(signal.SIGINT, on_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)

    async def _do_execute(self, **arguments: Any) -> dict[str, Any]:
        request = self.request
        if request and "query" in request:
            self._report = self._answer(request["query"], request.get("arguments", {}))
            return {"status": "ok", "execution_count": self._kernel.execution_count}
        self.failed_command = self._failed_repr = self._shell.last_execution_result = None
        self._shell.displayhook.msg = None  # an interrupt may have left it
        self._shown.clear()
        streams = sys.stdout, sys.stderr
        try:
            with self._prepared(request) if request else contextlib.nullcontext():
                try:
                    self._allow_interrupts()
                    reply: dict[str, Any] = await self._execute(**arguments)
                    if request:
                        self._report = self._outcome(request)
                finally:
                    self._interruptible = False
        except (KeyboardInterrupt, asyncio.CancelledError, OSError) as error:
            self._showtraceback((type(error), error, error.__traceback__))
            self._report = {"error": describe(error, self._shell)[0], "exit_code": 1}
            reply = {"status": "error", "ename": type(error).__name__, "traceback": []}
        if self._streams.forked:  # a bare os.fork() must not become a second kernel
            os._exit(0)
        self._streams.drain(final=True)
        self._report["sequence"] = self._outbox.sequence
        if request and "error" in self._report:
            reply["evalue"] = self._report["error"]["message"]
            sys.stdout, sys.stderr = streams  # it may have failed before it put them back
        if request and "list_files" in request:  # the server is on another machine
            env = request["env"]
            self._report["files"] = files.listing(env["EXEC_OUTPUT_DIR"], request["list_files"])
            self._last_run = {"run_id": env["EXEC_RUN_ID"], "report": self._report}
        return reply

    def _answer(self, query: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            try:
                self._allow_interrupts()  # a __repr__ or a disk can hang
                return self._queries[query](**arguments)
            finally:
                self._interruptible = False
        except (KeyboardInterrupt, OSError) as error:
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
                self.watch = values.AssignmentWatch(request["result_variable"], self._shell.user_ns)
                self._shell.ast_transformers.append(self.watch)
                undo.callback(self._shell.ast_transformers.remove, self.watch)
                undo.callback(setattr, self, "watch", None)
            yield

    def _outcome(self, request: dict[str, Any]) -> dict[str, Any]:
        report: dict[str, Any] = {"exit_code": 0, "charts": self._charts.saved}
        done = self._shell.last_execution_result
        error = done and (done.error_before_exec or done.error_in_exec)
        if error is None:
            error = self._failed_repr
        if error is None and self.failed_command:
            error = self.failed_command
            self._showtraceback((ShellExit, error, None))
        known = None
        for shown, short in self._shown:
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
        if self.watch:
            if self.watch.assigned:
                report.update(self._result(self._shell.user_ns[self.watch.name], request))
        elif done and done.result is not None and error is None:
            report["json"] = values.as_json(done.result, request["max_result_bytes"])
        return report

    def _result(self, value: Any, request: dict[str, Any]) -> dict[str, Any]:
        as_json = values.as_json(value, request["max_result_bytes"])
        if as_json is not None:
            return {"json": as_json}
        text = self._shell.display_formatter.formatters["text/plain"](value) or ""
        return {"text": shorten(text, request["max_result_bytes"])}

    def _showtraceback(self, exc_tuple: Any = None, *args: Any, **kwargs: Any) -> None:
        error = (exc_tuple or sys.exc_info())[1]
        if self.request is None or error is None:
            self._show(exc_tuple, *args, **kwargs)
            return
        if isinstance(error, SystemExit) and error.code in (None, 0):
            return
        if isinstance(error, ShellExit):
            error = error.with_traceback(None)
        sys.last_type, sys.last_value, sys.last_traceback = type(error), error, error.__traceback__
        short, whole = describe(error, self._shell)
        self._shown.append((error, short))
        if self._shell.displayhook.msg is not None:  # the result is being formatted
            self._failed_repr = error
        self._shell._showtraceback(type(error), short["message"], whole)

    def _showsyntaxerror(self, *args: Any, **kwargs: Any) -> None:
        if self.request is None:
            self._show_syntax_error(*args, **kwargs)
        else:
            self._showtraceback()


def _remove_if_empty(folder: str) -> None:
    with contextlib.suppress(OSError):
        if os.name == "posix":  # held open, so that the disk frees it after the reply has left
            asyncio.get_running_loop().call_soon(os.close, os.open(folder, os.O_DIRECTORY))
        os.rmdir(folder)


def _return_to(folder: str) -> None:
    with contextlib.suppress(OSError):
        os.chdir(folder)
