"""Follows a kernelspec's command through wrappers and shell scripts to the environments it uses.

Nothing is run to find this out. The command itself runs later, confined like the kernel.
"""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..installation import environment_of, is_conda_environment
from . import environment_managers as managers
from . import programs, shell_words
from .dependencies import Dependencies

_MAX_SCRIPT_BYTES = 64 * 1024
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
    """Reads one kernelspec's command, keeping track of variables as a shell would.

    Confined code may have written a script that the command runs. From the first such script on,
    the reader is no longer trusted: it adds nothing to `programs` or `readable`, or code could
    widen its own policy.
    """

    def __init__(
        self,
        variables: Mapping[str, str],
        start_folders: Sequence[Path],
        network: bool,
        code_can_change: Callable[[Path], bool],
        code_can_read: Callable[[Path], bool],
    ) -> None:
        """`start_folders` are those in which the command could start, in order of preference."""
        self._result = Dependencies()
        self._variables = {**variables, "PWD": "."}
        self._start_folders = start_folders
        self._network = network
        self._code_can_change = code_can_change
        self._code_can_read = code_can_read
        self._original_path = variables.get("PATH", "").split(os.pathsep)
        self._conda_installations: list[Path] = []
        self._trusted = True
        self._command_count = 0
        self._depth = 0

    def read(self, argv: Sequence[str], spec_env: Mapping[str, str]) -> Dependencies:
        for name, value in spec_env.items():
            self._assign(name, value)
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
                self._assign(assignment[1], assignment[2])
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
            self._variables["PWD"] = str(self._use_path(arguments[-1]))
        elif name in managers.CONDA_PROGRAMS:
            self._use_program(program)
            self._read_conda(arguments)
        elif name == "uv":
            self._use_program(program)
            self._read_uv(arguments)
        elif name == "pyenv":
            self._use_program(program)
            self._choose_start_folder([".python-version"])
            self._apply(managers.pyenv_selection(self._variables, self._result.start_folder))
        elif name in programs.SHELLS:
            self._use_program(program)
            self._read_shell(arguments)
        elif name in programs.PREFIX_COMMANDS:
            self._use_program(program)
            self._read_prefix_command(arguments)
        elif programs.is_interpreter(name):
            self._read_interpreter(program, arguments)
        else:
            if path := self._use_program(program):
                self._read_executable_script(path, arguments)
            if name in programs.PROJECT_TOOLS:
                self._choose_start_folder(programs.PROJECT_FILES)
            self._use_arguments(arguments)

    def _read_interpreter(self, program: str, arguments: list[str]) -> None:
        path = self._use_program(program)
        # R is a shell script too, but names nothing beyond its installation. A pyenv shim does.
        if path and os.path.basename(program).startswith(("python", "pypy")):
            self._read_executable_script(path, arguments)
            is_chosen = "/" in program or str(path.parent) not in self._original_path
            if is_chosen and path.parent.name == "bin":
                self._result.environments.append(environment_of(path) or path.parent.parent)
        script = next((word for word in arguments if not word.startswith("-")), "")
        if "/" in script and os.path.isfile(self._absolute(script)) and self._trusted:
            self._result.readable.append(self._absolute(script))
            self._read_other_script(self._script_text(self._absolute(script)))
        self._use_arguments(arguments)

    def _read_shell(self, arguments: list[str]) -> None:
        options, operands = programs.split_shell_options(arguments)
        if "l" in options or "i" in options:
            for file in (Path.home() / name for name in _LOGIN_FILES):
                if _CHOOSES_PYTHON.search(_read_text(file)):
                    self._result.uses_home = True
                    self._read_source(str(file), [])
        if operands and "c" in options:
            self._read_shell_script(operands[0], operands[1:])
        elif operands:
            path = self._use_path(operands[0])
            if self._trusted and os.path.isfile(path):
                self._result.readable.append(path)
            self._read_shell_script(self._script_text(path), [str(path), *operands[1:]])

    def _read_source(self, file: str, arguments: list[str]) -> None:
        if file == "activate":  # conda's old form, which the shell finds on PATH
            file = shutil.which(file, os.F_OK, self._variables.get("PATH")) or file
        path = self._use_path(file)
        environment = environment_of(path)
        if environment and is_conda_environment(environment):
            self._conda_installations.append(environment)
            if path.name == "activate":
                self._read_conda(["activate", *(arguments or [str(environment)])])
        elif path.name == "activate" and path.parent.name == "bin":
            self._activate(path.parent.parent)
        elif self._code_can_read(path) or any(map(path.is_relative_to, self._result.readable)):
            self._read_shell_script(self._script_text(path), [str(path), *arguments])

    def _read_prefix_command(self, arguments: list[str]) -> None:
        for index, word in enumerate(arguments):
            rest = arguments[index + 1 :]
            if assignment := _ASSIGNMENT.fullmatch(word):
                self._assign(assignment[1], assignment[2])
            elif word in ("-S", "--split-string") and rest:
                self._read_command([*rest[0].split(), *rest[1:]])
                return
            elif self._is_program(word):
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
            cwd = self._absolute(".") if has_relative_path else self._start_folders[0]
            installations = self._conda_installations
            self._apply(
                managers.conda_selection(own_arguments, self._variables, cwd, installations)
            )
        self._read_command(command)

    def _read_uv(self, arguments: list[str]) -> None:
        own_arguments, command = programs.split_manager_arguments(arguments)
        self._result.uses_uv = True
        self._choose_start_folder(("pyproject.toml", ".venv"))
        cwd = self._absolute(".")
        self._apply(managers.uv_selection(own_arguments, self._variables, cwd, self._network))
        self._use_arguments(own_arguments)
        self._read_command(command)

    # Scripts.

    def _read_executable_script(self, path: Path, arguments: list[str]) -> None:
        """Does nothing for a program that has no `#!` line."""
        text = self._script_text(path, first_characters="#!")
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
            self._result.start_folder = self._start_folders[0]
        self._variables |= {str(number): word for number, word in enumerate(arguments)}
        self._variables["BASH_SOURCE"] = arguments[0] if arguments else ""
        for words in shell_words.commands(text, self._variables):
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
            self._grant_environment_of(Path(word))

    def _script_text(self, path: Path, first_characters: str = "") -> str:
        """A script's text, or "" if it must not be read or starts with other characters."""
        is_untrusted = self._code_can_change(path)
        if (is_untrusted or not self._trusted) and not self._code_can_read(path):
            return ""
        text = _read_text(path)
        if not text.startswith(first_characters):
            return ""
        if is_untrusted:
            self._trusted = False
        return text

    # Recording what is used.

    def _assign(self, name: str, value: str) -> None:
        self._variables[name] = value
        for entry in value.split(os.pathsep):
            if not os.path.isabs(entry) or (name == "PATH" and entry in self._original_path):
                continue
            self._result.assigned.append(Path(entry))
            self._grant_environment_of(Path(entry))
            if name == "PATH" and os.path.exists(os.path.join(entry, "python3")):
                self._result.used.append(Path(entry))

    def _apply(self, selection: managers.Selection) -> None:
        self._result.variables |= selection.variables
        if self._trusted:
            self._result.readable += selection.readable
        if selection.environment:
            self._activate(selection.environment)

    def _activate(self, environment: Path) -> None:
        if shell_words.UNKNOWN in str(environment):
            return
        self._result.environments.append(environment)
        self._result.used.append(environment)
        self._grant_environment_of(environment)
        search_path = self._variables.get("PATH", "")
        self._variables["PATH"] = os.pathsep.join([str(environment / "bin"), search_path])

    def _use_program(self, program: str) -> Path | None:
        """Find a program as the shell would, and record it."""
        if "/" in program:
            path = self._use_path(program)
        elif on_path := shutil.which(program, path=self._variables.get("PATH")):
            path = self._use_path(on_path)
        else:
            return None
        if not os.path.isfile(path):
            return None
        if self._trusted:
            self._result.programs.append(path)
        if path.name in managers.CONDA_PROGRAMS and (installation := environment_of(path)):
            self._conda_installations.append(installation)
        return path

    def _is_program(self, word: str) -> bool:
        if "/" in word:
            return not os.path.isdir(self._use_path(word))
        return shutil.which(word, path=self._variables.get("PATH")) is not None

    def _use_arguments(self, arguments: list[str]) -> None:
        for word in arguments:
            value = word.partition("=")[2] if word.startswith("-") else word
            if "/" in value:
                self._use_path(value)

    def _use_path(self, word: str) -> Path:
        path = self._absolute(word)
        self._result.used.append(path)
        self._grant_environment_of(path)
        return path

    def _grant_environment_of(self, path: Path) -> None:
        if self._trusted and (environment := environment_of(path)):
            self._result.readable.append(environment)

    def _absolute(self, word: str) -> Path:
        """A relative path also decides the start folder, if nothing has yet."""
        path = Path(self._variables["PWD"], word.replace("\0", ""))
        if not path.is_absolute():
            self._choose_start_folder([str(path)])
            path = (self._result.start_folder or self._start_folders[0]) / path
        return Path(os.path.normpath(path))

    def _choose_start_folder(self, names: Sequence[str]) -> None:
        """Take the first folder that holds one of these names, unless one is chosen already."""
        if self._result.start_folder:
            return
        for folder in self._start_folders:
            if any(os.path.exists(folder / name) for name in names):
                self._result.start_folder = folder
                return


def _read_text(path: Path) -> str:
    # Without blocking, since code may have put a FIFO there.
    with (
        contextlib.suppress(OSError),
        open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file,
    ):
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return os.fsdecode(file.read(_MAX_SCRIPT_BYTES)).replace("\0", "")
    return ""
