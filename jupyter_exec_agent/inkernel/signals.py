"""Interrupts, and protection from the signal handlers and masks that code leaves behind."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any

# The signals for which code commonly sets a handler. Windows has few of them.
_NAMES = ("ALRM", "VTALRM", "PROF", "CHLD", "USR1", "USR2", "TERM", "HUP", "XCPU")
_GUARDED_SIGNALS = [getattr(signal, f"SIG{name}") for name in _NAMES if os.name == "posix"]


class InterruptGate:
    """Lets SIGINT interrupt the user's code on the main thread, but never ipykernel's or ours.

    An interrupt that comes before the code starts is kept for it. One that comes after the code
    has ended is dropped.
    """

    def __init__(self, is_forked: Callable[[], bool]) -> None:
        self._is_forked = is_forked
        self._allowed = False
        self._pending = False

    def reset(self) -> None:
        """Call it as a request arrives. Earlier code may have ignored or blocked SIGINT."""
        self._pending = False
        signal.signal(signal.SIGINT, self._on_interrupt)
        if os.name == "posix":
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    def allow(self) -> None:
        """Raises KeyboardInterrupt if an interrupt has come since `reset`."""
        self._allowed = True
        if self._pending:
            raise KeyboardInterrupt

    def forbid(self) -> None:
        self._allowed = False
        signal.signal(signal.SIGINT, self._on_interrupt)  # the code may have set its own

    @contextlib.contextmanager
    def cancel_on_interrupt(self, task: asyncio.Future[Any]) -> Iterator[None]:
        """For an async cell. It wakes the loop, and also reaches blocking code between awaits."""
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

    def _on_interrupt(self, *_: Any) -> None:
        self._pending = True
        if self._allowed or self._is_forked():
            raise KeyboardInterrupt


class HandlerGuard:
    """Between runs, an exception from one of the code's signal handlers is printed, not raised.

    An alarm that code forgot to cancel would otherwise raise in the kernel's event loop.
    """

    def __init__(self) -> None:
        self._guarded: dict[int, tuple[Any, Any]] = {}  # by signal: the handler and its wrapper

    def guard(self) -> None:
        """Call it after a run."""
        for number in _GUARDED_SIGNALS:
            handler = signal.getsignal(number)
            if callable(handler) and number not in self._guarded:
                wrapper = _printing_errors(handler)
                self._guarded[number] = (handler, wrapper)
                signal.signal(number, wrapper)

    def release(self) -> None:
        """Call it before a run."""
        while self._guarded:
            number, (handler, wrapper) = self._guarded.popitem()
            if signal.getsignal(number) is wrapper:
                signal.signal(number, handler)


def _printing_errors(handler: Callable[..., Any]) -> Callable[..., None]:
    def handle(number: int, frame: Any) -> None:
        try:
            handler(number, frame)
        except BaseException as error:
            what = "".join(traceback.format_exception_only(type(error), error))
            text = f"The handler of {signal.Signals(number).name} raised between runs: {what}"
            with contextlib.suppress(OSError):  # not sys.stderr, which may be in mid-write
                os.write(2, text.encode(errors="replace"))

    return handle


@contextlib.contextmanager
def children_waitable() -> Iterator[None]:
    """Gives SIGCHLD its default handling for a time.

    If it is ignored, or the code's handler reaps children, every exit status reads as 0.
    """
    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.getsignal(signal.SIGCHLD) if os.name == "posix" and is_main else None
    if handler in (None, signal.SIG_DFL):
        yield
        return
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGCHLD, handler)
        signal.raise_signal(signal.SIGCHLD)  # for children of the code's that ended meanwhile
