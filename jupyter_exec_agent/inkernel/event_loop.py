"""Lets code run an event loop of its own, as a script does, although the kernel's is running.

asyncio allows one running loop in a thread. The kernel's loop is blocked anyway while a cell
without a top-level `await` runs, so it can be hidden for that time. It is hidden only from code
that starts a loop: any other cell can still leave a task on the kernel's, as in a notebook.
"""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Iterator
from typing import Any

from . import patches
from .request import CurrentRequest

# Before these calls, code gets its loop and makes tasks on it. So the whole cell needs the change.
_DRIVES_A_LOOP = re.compile(r"(?m)^[^#\n]*\b(?:run_until_complete|run_forever|anyio\.run)\(")


class ScriptLoop:
    """Makes `asyncio.run` and `run_until_complete` work in an agent's run."""

    def __init__(self, shell: Any, current: CurrentRequest) -> None:
        self._current = current
        self._kernel_loop: asyncio.AbstractEventLoop | None = None
        """Set while a cell blocks it."""
        self._own_loop: asyncio.AbstractEventLoop | None = None
        """What `get_event_loop` gives while the kernel's is hidden. It lasts from run to run."""
        patches.wrap_run_cell(shell, self._run_blocking_cell)
        patches.decorate_loop_runners(self._hiding_kernel_loop)

    def _run_blocking_cell(
        self, run_cell: patches.Function, code: str, /, *args: Any, **kwargs: Any
    ) -> Any:
        # A magic can run a cell within a cell, which may be one that awaits.
        if not self._current.setup or self._current.state.cell_depth:
            return run_cell(code, *args, **kwargs)
        self._kernel_loop = asyncio.get_running_loop()
        try:
            if not _DRIVES_A_LOOP.search(code) or _manages_nesting_itself(code):
                return run_cell(code, *args, **kwargs)
            with self._kernel_loop_hidden():
                if self._own_loop is None or self._own_loop.is_closed():
                    self._own_loop = asyncio.new_event_loop()
                asyncio.set_event_loop(self._own_loop)
                return run_cell(code, *args, **kwargs)
        finally:
            self._kernel_loop = None

    def _hiding_kernel_loop(self, runner: patches.Function) -> patches.Function:
        def run_own_loop(*args: Any, **kwargs: Any) -> Any:
            if self._kernel_loop is None or _running_loop() is not self._kernel_loop:
                return runner(*args, **kwargs)
            with self._kernel_loop_hidden():
                return runner(*args, **kwargs)

        return run_own_loop

    @contextlib.contextmanager
    def _kernel_loop_hidden(self) -> Iterator[None]:
        self._current.state.used_own_loop = True
        with patches.hide_running_loop():
            yield


def _manages_nesting_itself(code: str) -> bool:
    """Code that was written for a notebook works already, and may rely on the kernel's loop."""
    return "nest_asyncio" in code or "Thread(" in code or patches.is_nest_asyncio_applied()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
