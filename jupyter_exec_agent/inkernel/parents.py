"""Which request caused the code that is running, on any thread or task."""

from __future__ import annotations

import threading
from contextvars import ContextVar
from typing import Any

from . import patches
from .protocol import Header

_THREAD_ATTRIBUTE = "_exec_agent_parent"


class ParentTracker:
    """Gives each output its parent header, so that late output goes to the run that caused it."""

    def __init__(self) -> None:
        self.latest: Header = {}
        """Of the main thread's latest request. Output of unknown origin, as a child's, gets it."""
        self._in_context: ContextVar[Header | None] = ContextVar("parent", default=None)
        patches.decorate_thread_start(self._give_threads_a_parent)
        patches.decorate_thread_pool_submit(self._give_tasks_a_parent)

    def enter(self, header: Header) -> None:
        """Call it as a request begins, on the thread that handles it."""
        if not header.get("subshell_id"):
            self.latest = header
        self._in_context.set(header)

    def current(self) -> Header:
        return (
            self._in_context.get()
            or getattr(threading.current_thread(), _THREAD_ATTRIBUTE, None)
            or self.latest
        )

    def _give_threads_a_parent(self, start: patches.Function) -> patches.Function:
        def start_with_parent(thread: threading.Thread) -> None:
            setattr(thread, _THREAD_ATTRIBUTE, self.current())
            start(thread)

        return start_with_parent

    def _give_tasks_a_parent(self, submit: patches.Function) -> patches.Function:
        def submit_with_parent(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
            parent = self.current()

            def task() -> Any:
                self._in_context.set(parent)
                return function(*args, **kwargs)

            return submit(pool, task)

        return submit_with_parent
