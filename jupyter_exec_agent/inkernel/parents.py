"""Which request caused the code that is running now, on any thread or task."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

Header = dict[str, Any]


class ParentTracker:
    def __init__(self) -> None:
        self.latest: Header = {}
        self._inherited: ContextVar[Header | None] = ContextVar("origin", default=None)
        self._follow_threads()

    def enter(self, header: Header) -> None:
        # Text of unknown origin, such as a child's, belongs to the main thread's run.
        if not header.get("subshell_id"):
            self.latest = header
        self._inherited.set(header)

    def current(self) -> Header:
        return (
            self._inherited.get()
            or getattr(threading.current_thread(), "_exec_agent_origin", None)
            or self.latest
        )

    def _follow_threads(self) -> None:
        start = threading.Thread.start
        submit: Callable[..., Any] = ThreadPoolExecutor.submit

        @functools.wraps(start)
        def start_with_origin(thread: Any) -> None:
            thread._exec_agent_origin = self.current()
            start(thread)

        # A pool's threads outlive the run that started them, so each task brings its own origin.
        @functools.wraps(submit)
        def submit_with_origin(
            pool: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **kwargs: Any
        ) -> Any:
            origin = self.current()

            def task() -> Any:
                self._inherited.set(origin)
                return function(*args, **kwargs)

            return submit(pool, task)

        setattr(threading.Thread, "start", start_with_origin)  # noqa: B010
        setattr(ThreadPoolExecutor, "submit", submit_with_origin)  # noqa: B010
