"""Nobody sits at an agent's kernel: nothing may wait for a person, and `exit()` must not end it."""

from __future__ import annotations

import os
import sys
from typing import Any, NoReturn

from IPython.core.error import StdinNotImplementedError

from . import patches
from .request import CurrentRequest

_NON_INTERACTIVE_ENV = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "GIT_EDITOR": "false",
    "VISUAL": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "PIP_NO_INPUT": "1",
    "PYTHONUNBUFFERED": "1",
}


def avoid_prompts(current: CurrentRequest) -> None:
    """No pager, editor or debugger opens. A person's cell still gets the debugger."""

    def breakpoint_hook(*args: Any, **kwargs: Any) -> None:
        if current.is_from_server:
            raise StdinNotImplementedError
        sys.__breakpointhook__(*args, **kwargs)

    os.environ.update(_NON_INTERACTIVE_ENV)
    patches.replace_breakpoint_hook(breakpoint_hook)


def keep_exit_from_ending_kernel(shell: Any) -> None:
    """`exit()` and `quit()` end only the cell, as `sys.exit()` does."""

    def exit_cell(code: Any = None) -> NoReturn:
        raise SystemExit(code)

    patches.replace_exit(shell, exit_cell)
