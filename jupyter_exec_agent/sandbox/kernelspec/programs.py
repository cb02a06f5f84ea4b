"""Recognises the programs that appear in kernelspecs, and takes their arguments apart."""

import os
import re
from collections.abc import Sequence

SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
PREFIX_COMMANDS = (
    *("env", "exec", "command", "nice", "ionice", "nohup", "setsid", "stdbuf", "taskset"),
    *("time", "timeout", "xvfb-run"),
)
"""They run the command that follows their own options."""
PROJECT_TOOLS = ("poetry", "pixi", "pdm", "hatch", "pipenv", "rye", "direnv")
"""They choose an environment by the `PROJECT_FILES` in the folder where they start."""
PROJECT_FILES = ("pyproject.toml", "pixi.toml", "Pipfile", ".envrc")

_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|R|Rscript|julia|node|deno|ruby|perl")
_IPC_KERNEL = re.compile(r"ipykernel(_launcher)?|IRkernel::.*|.*\bIJulia\b.*")
_OPTIONS_WITH_VALUE = ("-p", "--python", "-n", "--name")


def is_interpreter(name: str) -> bool:
    return _INTERPRETER.fullmatch(name) is not None


def names_ipc_kernel(words: Sequence[str]) -> bool:
    """Whether a command starts a kernel that is known to support the IPC transport."""
    return any(map(_IPC_KERNEL.fullmatch, words))


def split_shell_options(arguments: list[str]) -> tuple[str, list[str]]:
    """A shell's one-letter options, joined, and the arguments that follow its options."""
    letters = ""
    while arguments and arguments[0].startswith(("-", "+")):
        option, *arguments = arguments
        if not option.startswith("--"):
            letters += option
        if letters.endswith("o") and option.endswith("o"):  # as in `-o pipefail`
            arguments = arguments[1:]
    return letters, arguments


def split_manager_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The arguments of uv or conda itself, and the command that it is to run."""
    for index, word in enumerate(arguments):
        is_option_value = index > 0 and arguments[index - 1] in _OPTIONS_WITH_VALUE
        if is_option_value or word.startswith("-"):
            continue
        name = os.path.basename(word)
        if is_interpreter(name) or name in (*SHELLS, *PREFIX_COMMANDS) or name.endswith(".sh"):
            return arguments[:index], arguments[index:]
    return arguments, []
