"""A person's cells in subshells: threads that run code while the main thread is busy."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import KEY


class Subshells:
    """Knows which threads are subshells, and interrupts them, which no signal can do."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._thread = threading.local()
        self._lock = threading.Lock()
        self._interrupters: dict[str, Callable[[], None]] = {}
        kernel.control_handlers[f"{KEY}_interrupt_subshell"] = self._on_interrupt

    @property
    def request_id(self) -> str | None:
        """Of the request that this thread is handling, if it is a subshell's."""
        return getattr(self._thread, "request_id", None)

    @contextlib.contextmanager
    def handling(self, request_id: str) -> Iterator[None]:
        allow_stdin = self._kernel._allow_stdin  # ipykernel has one flag for all threads
        self._thread.request_id = request_id
        try:
            yield
        finally:
            self._thread.request_id = None
            self._kernel._allow_stdin = allow_stdin

    @contextlib.contextmanager
    def interruptible(self, request_id: str) -> Iterator[None]:
        """Around the cell's own code. A blocking call is interrupted only when it returns."""
        thread_id, loop = threading.get_ident(), asyncio.get_running_loop()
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

    def _on_interrupt(self, stream: Any, ident: Any, message: dict[str, Any]) -> None:
        with self._lock:
            interrupt = self._interrupters.get(message["content"]["msg_id"])
            if interrupt:
                interrupt()


def _raise_in_thread(thread_id: int, error: type[BaseException]) -> None:
    import ctypes  # only here, as some builds of Python lack it

    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread_id), ctypes.py_object(error))
