"""Follows a kernelspec's command through wrappers and shell scripts to the environments it uses.

Nothing is run to find this out. The command itself runs later, confined like the kernel.
"""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..installation import environment_of, is_conda_environment
from . import environment_managers as managers
from . import programs, shell_words
from .dependencies import Dependencies
from .shell_state import ShellState, read_text

_MAX_COMMANDS = 1000
_MAX_DEPTH = 12

_DECLARATIONS = ("export", "declare", "local", "readonly", "typeset")
_LOGIN_FILES = (".bash_profile", ".profile", ".bashrc", ".zprofile", ".zshrc")
_CHOOSES_PYTHON = re.compile(r"activate|conda|mamba|pyenv|venv")
_QUOTED_ABSOLUTE_PATH = re.compile(r"""(?<=["'])/[^"'\n]+""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_USES_HOME = re.compile(r"~/|\$\{?HOME\b")
_USES_CWD = re.compile(r"\$\{?PWD\b|\$\(pwd\)")


class CommandReader:
    """Knows what each kind of command does, and applies that to a `ShellState`. Use it once."""

    def __init__(self, state: ShellState, network: bool) -> None:
        self._state = state
        self._result = state.dependencies
        self._network = network
        self._command_count = 0
        self._depth = 0

    def read(self, argv: Sequence[str], spec_env: Mapping[str, str]) -> Dependencies:
        for name, value in spec_env.items():
            self._state.assign(name, value)
        self._read_command(list(argv))
        return self._result

    # Commands.

    def _read_command(self, words: list[str]) -> None:
        self._command_count += 1
        if self._command_count > _MAX_COMMANDS or self._depth > _MAX_DEPTH:
            return
        if programs.names_ipc_kernel(words):
            self._result.has_ipc = True
        while words and (words[0] in _DECLARATIONS or _ASSIGNMENT.fullmatch(words[0])):
            if assignment := _ASSIGNMENT.fullmatch(words.pop(0)):
                self._state.assign(assignment[1], assignment[2])
        if not words:
            return
        self._depth += 1
        self._dispatch(words[0], words[1:])
        self._depth -= 1

    def _dispatch(self, program: str, arguments: list[str]) -> None:
        name = os.path.basename(program)
        if program in ("source", ".") and arguments:
            self._read_source(arguments[0], arguments[1:])
        elif program in ("cd", "pushd") and arguments:
            self._state.variables["PWD"] = str(self._state.use_path(arguments[-1]))
        elif name in managers.CONDA_PROGRAMS:
            self._state.use_program(program)
            self._read_conda(arguments)
        elif name == "uv":
            self._state.use_program(program)
            self._read_uv(arguments)
        elif name == "pyenv":
            self._state.use_program(program)
            self._state.choose_start_folder([".python-version"])
            self._state.apply_selection(
                managers.pyenv_selection(self._state.variables, self._result.start_folder)
            )
        elif name in programs.SHELLS:
            self._state.use_program(program)
            self._read_shell(arguments)
        elif name in programs.PREFIX_COMMANDS:
            self._state.use_program(program)
            self._read_prefix_command(arguments)
        elif programs.is_interpreter(name):
            self._read_interpreter(program, arguments)
        else:
            if path := self._state.use_program(program):
                self._read_executable_script(path, arguments)
            if name in programs.PROJECT_TOOLS:
                self._state.choose_start_folder(programs.PROJECT_FILES)
            self._state.use_arguments(arguments)

    def _read_interpreter(self, program: str, arguments: list[str]) -> None:
        path = self._state.use_program(program)
        # R is a shell script too, but names nothing beyond its installation. A pyenv shim does.
        if path and os.path.basename(program).startswith(("python", "pypy")):
            self._read_executable_script(path, arguments)
            is_chosen = "/" in program or str(path.parent) not in self._state.original_path
            if is_chosen and path.parent.name == "bin":
                self._result.environments.append(environment_of(path) or path.parent.parent)
        script = next((word for word in arguments if not word.startswith("-")), "")
        if "/" in script and os.path.isfile(self._state.absolute(script)) and self._state.trusted:
            self._result.readable.append(self._state.absolute(script))
            self._read_other_script(self._state.script_text(self._state.absolute(script)))
        self._state.use_arguments(arguments)

    def _read_shell(self, arguments: list[str]) -> None:
        options, operands = programs.split_shell_options(arguments)
        if "l" in options or "i" in options:
            for file in (Path.home() / name for name in _LOGIN_FILES):
                if _CHOOSES_PYTHON.search(read_text(file)):
                    self._result.uses_home = True
                    self._read_source(str(file), [])
        if operands and "c" in options:
            self._read_shell_script(operands[0], operands[1:])
        elif operands:
            path = self._state.use_path(operands[0])
            if self._state.trusted and os.path.isfile(path):
                self._result.readable.append(path)
            self._read_shell_script(self._state.script_text(path), [str(path), *operands[1:]])

    def _read_source(self, file: str, arguments: list[str]) -> None:
        if file == "activate":  # conda's old form, which the shell finds on PATH
            file = shutil.which(file, os.F_OK, self._state.variables.get("PATH")) or file
        path = self._state.use_path(file)
        environment = environment_of(path)
        if environment and is_conda_environment(environment):
            self._state.conda_installations.append(environment)
            if path.name == "activate":
                self._read_conda(["activate", *(arguments or [str(environment)])])
        elif path.name == "activate" and path.parent.name == "bin":
            self._state.activate(path.parent.parent)
        elif self._state.code_can_read(path) or any(
            map(path.is_relative_to, self._result.readable)
        ):
            self._read_shell_script(self._state.script_text(path), [str(path), *arguments])

    def _read_prefix_command(self, arguments: list[str]) -> None:
        for index, word in enumerate(arguments):
            rest = arguments[index + 1 :]
            if assignment := _ASSIGNMENT.fullmatch(word):
                self._state.assign(assignment[1], assignment[2])
            elif word in ("-S", "--split-string") and rest:
                self._read_command([*rest[0].split(), *rest[1:]])
                return
            elif self._state.is_program(word):
                self._read_command([word, *rest])
                return

    def _read_conda(self, arguments: list[str]) -> None:
        self._result.uses_conda = True
        if "run" in arguments:
            own_arguments, command = programs.split_manager_arguments(arguments)
        else:
            own_arguments, command = arguments, []
        if "run" in own_arguments or "activate" in own_arguments:
            has_relative_path = any(word.startswith(".") for word in own_arguments)
            cwd = self._state.absolute(".") if has_relative_path else self._state.start_folders[0]
            installations = self._state.conda_installations
            self._state.apply_selection(
                managers.conda_selection(own_arguments, self._state.variables, cwd, installations)
            )
        self._read_command(command)

    def _read_uv(self, arguments: list[str]) -> None:
        own_arguments, command = programs.split_manager_arguments(arguments)
        self._result.uses_uv = True
        self._state.choose_start_folder(("pyproject.toml", ".venv"))
        cwd = self._state.absolute(".")
        self._state.apply_selection(
            managers.uv_selection(own_arguments, self._state.variables, cwd, self._network)
        )
        self._state.use_arguments(own_arguments)
        self._read_command(command)

    # Scripts.

    def _read_executable_script(self, path: Path, arguments: list[str]) -> None:
        """Does nothing for a program that has no `#!` line."""
        text = self._state.script_text(path, first_characters="#!")
        if not text:
            return
        interpreter = text.partition("\n")[0].removeprefix("#!").split()
        self._read_command(list(interpreter))
        if any(os.path.basename(word) in programs.SHELLS for word in interpreter):
            self._read_shell_script(text, [str(path), *arguments])
        else:
            self._read_other_script(text)

    def _read_shell_script(self, text: str, arguments: list[str]) -> None:
        """`arguments` are `$0`, `$1` and so on."""
        if _USES_HOME.search(text):
            self._result.uses_home = True
        if _USES_CWD.search(text) and "cd " not in text and not self._result.start_folder:
            self._result.start_folder = self._state.start_folders[0]
        self._state.variables |= {str(number): word for number, word in enumerate(arguments)}
        self._state.variables["BASH_SOURCE"] = arguments[0] if arguments else ""
        for words in shell_words.commands(text, self._state.variables):
            if self._command_count > _MAX_COMMANDS:
                return
            expanded = []
            for word in words:
                expanded += arguments[1:] if word in ("$@", "${@}") else [word]
            self._read_command(expanded)

    def _read_other_script(self, text: str) -> None:
        """A script in another language may name an environment in a string."""
        for word in _QUOTED_ABSOLUTE_PATH.findall(text):
            self._result.assigned.append(Path(word))
            self._state.grant_environment_of(Path(word))
