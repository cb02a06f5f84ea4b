"""A person's cells in subshells: threads that run code while the main thread is busy."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import patches
from .protocol import INTERRUPT_SUBSHELL, InterruptSubshell


class Subshells:
    """Knows which threads are subshells, and interrupts them, which no signal can do."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._thread = threading.local()
        self._lock = threading.Lock()
        self._interrupters: dict[str, Callable[[], None]] = {}
        patches.add_control_handler(kernel, INTERRUPT_SUBSHELL, self._on_interrupt)

    @property
    def request_id(self) -> str | None:
        """The id of the request that this thread is handling, if the thread is a subshell."""
        return getattr(self._thread, "request_id", None)

    @contextlib.contextmanager
    def handling(self, request_id: str) -> Iterator[None]:
        """Marks this thread as a subshell while it handles a request."""
        self._thread.request_id = request_id
        try:
            with patches.preserve_allow_stdin(self._kernel):
                yield
        finally:
            self._thread.request_id = None

    @contextlib.contextmanager
    def interruptible(self, request_id: str) -> Iterator[None]:
        """Around the cell's own code. A blocking call is interrupted only when it returns."""
        thread_id = threading.get_ident()
        loop = asyncio.get_running_loop()
        task = asyncio.current_task()

        def interrupt() -> None:
            if task is None or asyncio.current_task(loop) is task:
                _raise_in_thread(thread_id, KeyboardInterrupt)
            else:  # it is awaiting something
                loop.call_soon_threadsafe(task.cancel)

        self._interrupters[request_id] = interrupt
        try:
            yield
        finally:
            with self._lock:
                self._interrupters.pop(request_id, None)

    def _on_interrupt(self, content: InterruptSubshell) -> None:
        with self._lock:
            interrupt = self._interrupters.get(content["msg_id"])
            if interrupt:
                interrupt()


def _raise_in_thread(thread_id: int, error: type[BaseException]) -> None:
    import ctypes  # only here, as some builds of Python lack it

    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread_id), ctypes.py_object(error))
