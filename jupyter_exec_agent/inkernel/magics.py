"""Sends `%%bash` cells and `!` commands to our own bash runner."""

from __future__ import annotations

import os
from typing import Any

from . import patches
from .bash import Bash, ShellExit
from .request import CurrentRequest

_MAX_COMMAND_CHARS = 200


def route_shell_code(shell: Any, current: CurrentRequest, bash: Bash) -> None:
    def bash_magic(original: patches.Function, line: str, cell: str) -> Any:
        if line.strip():  # it has options, which only IPython's own magic knows
            return original(line, cell)
        # The setup holds a shell run's code as it was sent. IPython has tidied `cell`.
        setup = current.setup
        status = bash.run_script(setup.get("script", cell) if setup else cell)
        if status:
            raise ShellExit(status)
        return None

    def system(command: str) -> None:
        command = shell.var_expand(command, depth=1)
        status = bash.call(["bash", "-c", command])
        shell.user_ns["_exit_code"] = status
        # As in a notebook, the code goes on. The run fails when it ends.
        if status and current.is_from_server:
            current.state.failed_command = ShellExit(status, f"`{command[:_MAX_COMMAND_CHARS]}`")

    patches.wrap_bash_magic(shell, bash_magic)
    if os.name == "posix":
        patches.replace_system(shell, system)
