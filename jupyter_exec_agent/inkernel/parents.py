"""Which request caused the code that is running, on any thread or task."""

from __future__ import annotations

import threading
from contextvars import ContextVar
from typing import Any

from . import patches
from .protocol import Header

_ATTRIBUTE = "_exec_agent_parent"
# These modules' threads write log records that any run may make, from queues that we cannot see.
_LOG_WRITERS = ("logging.handlers", "loguru._handler")


class ParentTracker:
    """Gives each output its parent header, so that late output goes to the run that caused it."""

    def __init__(self) -> None:
        self.latest: Header = {}
        """Of the main thread's latest request. Output of unknown origin, as a child's, gets it."""
        self._is_shutting_down = False
        self._in_context: ContextVar[Header | None] = ContextVar("parent", default=None)
        patches.decorate_thread_start(self._give_threads_a_parent)
        patches.decorate_thread_pool_submit(self._give_tasks_a_parent)
        patches.decorate_queue(self._note_producer, self._work_for_producer)

    def enter(self, header: Header) -> None:
        """Call it as a request begins, on the thread that handles it."""
        if not header.get("subshell_id"):
            self.latest = header
        self._in_context.set(header)

    def on_shutdown(self) -> None:
        """From now on, what Python prints outside any request is the kernel's own, and no run's."""
        self._is_shutting_down = True

    def current(self) -> Header:
        return (
            self._in_context.get()
            or getattr(threading.current_thread(), _ATTRIBUTE, None)
            or ({} if self._is_shutting_down else self.latest)
        )

    def _give_threads_a_parent(self, start: patches.Function) -> patches.Function:
        def start_with_parent(thread: threading.Thread) -> None:
            if patches.thread_target_module(thread) not in _LOG_WRITERS:
                vars(thread)[_ATTRIBUTE] = self.current()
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

    def _note_producer(self, put: patches.Function) -> patches.Function:
        def put_with_parent(queue: Any, /, *args: Any, **kwargs: Any) -> Any:
            vars(queue)[_ATTRIBUTE] = self.current()
            return put(queue, *args, **kwargs)

        return put_with_parent

    def _work_for_producer(self, get: patches.Function) -> patches.Function:
        """A thread that takes from a queue now works for the run that last added to it."""

        def get_with_parent(queue: Any, /, *args: Any, **kwargs: Any) -> Any:
            item = get(queue, *args, **kwargs)
            thread = threading.current_thread()
            if thread is not threading.main_thread():
                vars(thread)[_ATTRIBUTE] = vars(queue).get(_ATTRIBUTE)
            return item

        return get_with_parent
