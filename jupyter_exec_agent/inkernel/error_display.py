"""Shows the errors of a run as plain tracebacks. A person's errors are shown in IPython's way."""

from __future__ import annotations

import sys
from typing import Any

from . import patches
from .bash import ShellExit
from .report import is_clean_exit
from .request import CurrentRequest
from .streams import Streams
from .tracebacks import describe


class ErrorDisplay:
    """Sends each error of a run as output, and notes it in the request's state."""

    def __init__(self, shell: Any, current: CurrentRequest, streams: Streams) -> None:
        self._shell = shell
        self._current = current
        self._streams = streams
        self._show_as_ipython = patches.replace_showtraceback(shell, self._show_traceback)
        patches.wrap_showsyntaxerror(shell, self._show_syntax_error)

    def show(self, error: BaseException) -> None:
        """For an error that IPython has not caught."""
        self._show_traceback((type(error), error, error.__traceback__))

    def print_others(self, run_error: BaseException | None) -> None:
        """Errors that did not stop the code, such as a figure's that failed to draw, are stderr."""
        for shown, report in self._current.state.shown_errors:
            if shown is not run_error:
                self._streams.write("stderr", f"{report['traceback']}\n".encode())

    def _show_traceback(self, exc_tuple: Any = None, *args: Any, **kwargs: Any) -> None:
        error = (exc_tuple or sys.exc_info())[1]
        if self._streams.forked:  # a forked child prints the error as it exits, as a script does
            return
        if error is None or not self._current.is_from_server:
            self._show_as_ipython(exc_tuple, *args, **kwargs)
            return
        if is_clean_exit(error):
            return
        if isinstance(error, ShellExit):  # its Python frames say nothing about the shell code
            error = error.with_traceback(None)
        # For `%tb` and `%debug`, as IPython's own method does.
        sys.last_type = type(error)
        sys.last_value = error
        sys.last_traceback = error.__traceback__

        report, full_traceback = describe(error, self._shell)
        state = self._current.state
        state.shown_errors.append((error, report))
        if patches.is_formatting_result(self._shell):
            state.failed_repr = error
        patches.publish_traceback(self._shell, error, report["message"], full_traceback)

    def _show_syntax_error(self, original: patches.Function, /, *args: Any, **kwargs: Any) -> None:
        if self._current.is_from_server:
            self._show_traceback()
        else:
            original(*args, **kwargs)
