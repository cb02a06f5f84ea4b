"""Follows each cell through IPython: keeps its code as it was sent, and notes how it ended."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from typing import Any

from . import forks, patches
from .request import CurrentRequest
from .subshells import Subshells

# Answering a request takes more frames than some code leaves with `sys.setrecursionlimit`.
_MIN_RECURSION_LIMIT = 200


class CellObserver:
    """Notes the error and the value of the main thread's cell in the request's state."""

    def __init__(self, shell: Any, current: CurrentRequest, subshells: Subshells) -> None:
        self._current = current
        self._subshells = subshells
        patches.wrap_cleanup_transforms(shell, self._clean_up_if_pasted)
        patches.wrap_transform_cell(shell, self._transform_once)
        patches.wrap_run_cell_async(shell, self._run_cell)
        patches.observe_results(shell, self._note_value)

    def _clean_up_if_pasted(
        self, clean_up: Callable[[list[str]], list[str]], lines: list[str]
    ) -> list[str]:
        if not self._current.is_from_server or _looks_pasted(lines):
            return clean_up(lines)
        return lines

    def _transform_once(self, transform: Callable[[str], str], raw_cell: str) -> str:
        state = self._current.state
        if not self._current.setup or state.cell_depth or raw_cell != state.code:
            return transform(raw_cell)
        if state.transformed_code is None:
            state.transformed_code = transform(raw_cell)
        return state.transformed_code

    async def _run_cell(self, run_cell: patches.AsyncFunction, /, *args: Any, **kwargs: Any) -> Any:
        pid = os.getpid()
        state = self._current.state
        error = None
        try:
            if request_id := self._subshells.request_id:
                with self._subshells.interruptible(request_id):
                    result = await run_cell(*args, **kwargs)
                error = _error_of(result)
                return result

            state.cell_depth += 1
            try:
                result = await run_cell(*args, **kwargs)
            finally:
                state.cell_depth -= 1
            error = _error_of(result)
            if state.cell_depth == 0:
                state.error = error
                sys.setrecursionlimit(max(sys.getrecursionlimit(), _MIN_RECURSION_LIMIT))
            return result
        finally:
            if os.getpid() != pid:  # the cell forked, and this is the child
                forks.exit_as_a_script_would(error or sys.exc_info()[1])

    def _note_value(self, value: Any) -> None:
        state = self._current.state
        if not self._subshells.request_id and state.cell_depth == 1:
            state.value = value


def _looks_pasted(lines: list[str]) -> bool:
    """Whether the code starts with an indent or a prompt, or has lines above its cell magic."""
    first = next((line for line in lines if line.strip() and line[0] != "#"), "")
    if re.match(r"\s|>>>|In \[", first):
        return True
    return first.startswith("%%") and first != lines[0]


def _error_of(result: Any) -> BaseException | None:
    before: BaseException | None = result.error_before_exec
    return result.error_in_exec if before is None else before
