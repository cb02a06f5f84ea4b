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

from . import managers, shell_words
from .findings import Findings
from .installation import environment_of

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_DECLARATIONS = ("export", "declare", "local", "readonly", "typeset")
# These run the command that follows their own options.
_PREFIXES = (
    *("env", "exec", "command", "nice", "ionice", "nohup", "setsid", "stdbuf", "taskset"),
    *("time", "timeout", "xvfb-run"),
)
# These choose an environment by the folder that they start in.
_PROJECT_TOOLS = ("poetry", "pixi", "pdm", "hatch", "pipenv", "rye", "direnv")
_PROJECT_FILES = ("pyproject.toml", "pixi.toml", "Pipfile", ".envrc")
_LOGIN_FILES = (".bash_profile", ".profile", ".bashrc", ".zprofile", ".zshrc")
_CHOOSES_PYTHON = re.compile(r"activate|conda|mamba|pyenv|venv")
_ABSOLUTE_PATH = re.compile(r"""(?<=["'])/[^"'\n]+""")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|R|Rscript|julia|node|deno|ruby|perl")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_IPC_KERNEL = re.compile(r"ipykernel(_launcher)?|IRkernel::.*|.*\bIJulia\b.*")
_MAX_SCRIPT_BYTES, _MAX_COMMANDS, _MAX_DEPTH = 64 * 1024, 1000, 12


class CommandReader:
    """Reads one kernelspec's command.

    Confined code may have written a script that the command runs. From the first such script on,
    what is read adds nothing to `programs` or `readable`, or code could widen its own policy.
    """

    def __init__(
        self,
        variables: Mapping[str, str],
        folders: Sequence[Path],
        network: bool,
        is_changeable: Callable[[Path], bool],
        is_readable: Callable[[Path], bool],
    ) -> None:
        """`folders` are those in which the command could start, in order of preference."""
        self.found = Findings()
        self._variables = {**variables, "PWD": "."}
        self._folders, self._network = folders, network
        self._is_changeable, self._is_readable = is_changeable, is_readable
        self._search_path = variables.get("PATH", "").split(os.pathsep)
        self._conda_installations: list[Path] = []
        self._trusted, self._commands, self._depth = True, 0, 0

    def read(self, argv: Sequence[str], spec_env: Mapping[str, str]) -> Findings:
        for name, value in spec_env.items():
            self._assign(name, value)
        self._command(list(argv))
        return self.found

    def _command(self, words: list[str]) -> None:
        self._commands += 1
        if self._commands > _MAX_COMMANDS or self._depth > _MAX_DEPTH:
            return
        self.found.has_ipc |= any(map(_IPC_KERNEL.fullmatch, words))
        while words and (words[0] in _DECLARATIONS or _ASSIGNMENT.fullmatch(words[0])):
            if assignment := _ASSIGNMENT.fullmatch(words.pop(0)):
                self._assign(assignment[1], assignment[2])
        if not words:
            return
        self._depth += 1
        self._dispatch(words[0], words[1:])
        self._depth -= 1

    def _dispatch(self, head: str, arguments: list[str]) -> None:
        name = os.path.basename(head)
        if head in ("source", ".") and arguments:
            self._source(arguments[0], arguments[1:])
        elif head in ("cd", "pushd") and arguments:
            self._variables["PWD"] = str(self._use(arguments[-1]))
        elif name in managers.CONDA_PROGRAMS:
            self._program(head, [], read_script=False)
            self._conda(arguments)
        elif name == "uv":
            self._program(head, [], read_script=False)
            self._uv(arguments)
        elif name == "pyenv":
            self._program(head, [], read_script=False)
            self._start_beside([".python-version"])
            self._select(managers.pyenv_selection(self._variables, self.found.start_folder))
        elif name in _SHELLS:
            self._program(head, [], read_script=False)
            self._shell(arguments)
        elif name in _PREFIXES:
            self._program(head, [], read_script=False)
            self._following_command(arguments)
        elif _INTERPRETER.fullmatch(name):
            self._interpreter(head, arguments)
        else:
            self._program(head, arguments)
            if name in _PROJECT_TOOLS:
                self._start_beside(_PROJECT_FILES)
            self._use_arguments(arguments)

    def _assign(self, name: str, value: str) -> None:
        self._variables[name] = value
        for entry in value.split(os.pathsep):
            if not os.path.isabs(entry) or (name == "PATH" and entry in self._search_path):
                continue
            self.found.assigned.append(Path(entry))
            self._grant_environment(Path(entry))
            if name == "PATH" and os.path.exists(os.path.join(entry, "python3")):
                self.found.used.append(Path(entry))

    def _program(self, word: str, arguments: list[str], read_script: bool = True) -> Path | None:
        if "/" in word:
            path = self._use(word)
        elif found := shutil.which(word, path=self._variables.get("PATH")):
            path = self._use(found)
        else:
            return None
        if not os.path.isfile(path):
            return None
        if self._trusted:
            self.found.programs.append(path)
        if path.name in managers.CONDA_PROGRAMS and (installation := environment_of(path)):
            self._conda_installations.append(installation)
        if read_script and (text := self._text(path, "#!")):
            interpreter = text.partition("\n")[0][2:].split()
            self._command(list(interpreter))
            if any(os.path.basename(word) in _SHELLS for word in interpreter):
                self._script(text, [str(path), *arguments])
            else:
                self._other_script(text)
        return path

    def _interpreter(self, word: str, arguments: list[str]) -> None:
        is_python = os.path.basename(word).startswith(("python", "pypy"))
        # R is a shell script too, which names nothing beyond its installation. A pyenv shim does.
        path = self._program(word, arguments, read_script=is_python)
        is_chosen = "/" in word or (path and str(path.parent) not in self._search_path)
        if path and is_python and is_chosen and path.parent.name == "bin":
            self.found.environments.append(environment_of(path) or path.parent.parent)
        script = next((word for word in arguments if not word.startswith("-")), "")
        if "/" in script and os.path.isfile(self._path(script)) and self._trusted:
            self.found.readable.append(self._path(script))
            self._other_script(self._text(self._path(script)))
        self._use_arguments(arguments)

    def _shell(self, arguments: list[str]) -> None:
        options = ""
        while arguments and arguments[0].startswith(("-", "+")):
            option, *arguments = arguments
            options += "" if option.startswith("--") else option
            if options.endswith("o") and option.endswith("o"):  # as in `-o pipefail`
                arguments = arguments[1:]
        if "l" in options or "i" in options:
            for file in (Path.home() / name for name in _LOGIN_FILES):
                if _CHOOSES_PYTHON.search(_read_text(file)):
                    self.found.uses_home = True
                    self._source(str(file), [])
        if arguments and "c" in options:
            self._script(arguments[0], arguments[1:])
        elif arguments:
            path = self._use(arguments[0])
            if self._trusted and os.path.isfile(path):
                self.found.readable.append(path)
            self._script(self._text(path), [str(path), *arguments[1:]])

    def _source(self, word: str, arguments: list[str]) -> None:
        if word == "activate":  # conda's old form, which the shell finds on PATH
            word = shutil.which(word, os.F_OK, self._variables.get("PATH")) or word
        path = self._use(word)
        environment = environment_of(path)
        if environment and os.path.isdir(environment / "conda-meta"):
            self._conda_installations.append(environment)
            if path.name == "activate":
                self._conda(["activate", *(arguments or [str(environment)])])
        elif path.name == "activate" and path.parent.name == "bin":
            self._activate(path.parent.parent)
        elif self._is_readable(path) or any(map(path.is_relative_to, self.found.readable)):
            self._script(self._text(path), [str(path), *arguments])

    def _script(self, text: str, arguments: list[str]) -> None:
        self.found.uses_home |= bool(re.search(r"~/|\$\{?HOME\b", text))
        if re.search(r"\$\{?PWD\b|\$\(pwd\)", text) and "cd " not in text:
            self.found.start_folder = self.found.start_folder or self._folders[0]
        self._variables |= {str(number): word for number, word in enumerate(arguments)}
        self._variables["BASH_SOURCE"] = arguments[0] if arguments else ""
        for words in shell_words.commands(text, self._variables):
            if self._commands > _MAX_COMMANDS:
                return
            passed_on = [arguments[1:] if word in ("$@", "${@}") else [word] for word in words]
            self._command([word for part in passed_on for word in part])

    def _other_script(self, text: str) -> None:
        """One that is not for a shell. It may name an environment in a string."""
        for word in _ABSOLUTE_PATH.findall(text):
            self.found.assigned.append(Path(word))
            self._grant_environment(Path(word))

    def _conda(self, arguments: list[str]) -> None:
        self.found.uses_conda = True
        own = self._up_to_command(arguments) if "run" in arguments else arguments
        if "run" in own or "activate" in own:
            cwd = self._path(".") if any(w.startswith(".") for w in own) else self._folders[0]
            self._select(
                managers.conda_selection(own, self._variables, cwd, self._conda_installations)
            )
        self._command(arguments[len(own) :])

    def _uv(self, arguments: list[str]) -> None:
        own = self._up_to_command(arguments)
        self.found.uses_uv = True
        self._start_beside(("pyproject.toml", ".venv"))
        self._select(managers.uv_selection(own, self._variables, self._path("."), self._network))
        self._use_arguments(own)
        self._command(arguments[len(own) :])

    def _select(self, selection: managers.Selection) -> None:
        self.found.variables |= selection.variables
        if self._trusted:
            self.found.readable += selection.readable
        if selection.environment:
            self._activate(selection.environment)

    def _activate(self, environment: Path) -> None:
        if shell_words.UNKNOWN in str(environment):
            return
        self.found.environments.append(environment)
        self.found.used.append(environment)
        self._grant_environment(environment)
        path = self._variables.get("PATH", "")
        self._variables["PATH"] = os.pathsep.join([str(environment / "bin"), path])

    def _following_command(self, arguments: list[str]) -> None:
        for index, word in enumerate(arguments):
            if assignment := _ASSIGNMENT.fullmatch(word):
                self._assign(assignment[1], assignment[2])
            elif word in ("-S", "--split-string") and arguments[index + 1 :]:
                self._command([*arguments[index + 1].split(), *arguments[index + 2 :]])
                return
            elif self._is_program(word):
                self._command(arguments[index:])
                return

    def _is_program(self, word: str) -> bool:
        if "/" in word:
            return not os.path.isdir(self._use(word))
        return shutil.which(word, path=self._variables.get("PATH")) is not None

    def _up_to_command(self, arguments: list[str]) -> list[str]:
        """A manager's own arguments, without the command that it is to run."""
        for index, word in enumerate(arguments):
            name = os.path.basename(word)
            is_value = index > 0 and arguments[index - 1] in ("-p", "--python", "-n", "--name")
            is_program = _INTERPRETER.fullmatch(name) or name in (*_SHELLS, *_PREFIXES)
            if not is_value and not word.startswith("-") and (is_program or name.endswith(".sh")):
                return arguments[:index]
        return arguments

    def _use_arguments(self, arguments: list[str]) -> None:
        for word in arguments:
            value = word.partition("=")[2] if word.startswith("-") else word
            if "/" in value:
                self._use(value)

    def _use(self, word: str) -> Path:
        path = self._path(word)
        self.found.used.append(path)
        self._grant_environment(path)
        return path

    def _grant_environment(self, path: Path) -> None:
        if self._trusted and (environment := environment_of(path)):
            self.found.readable.append(environment)

    def _path(self, word: str) -> Path:
        path = Path(self._variables["PWD"], word.replace("\0", ""))
        if not path.is_absolute():
            self._start_beside([str(path)])
            path = (self.found.start_folder or self._folders[0]) / path
        return Path(os.path.normpath(path))

    def _start_beside(self, names: Sequence[str]) -> None:
        """The command depends on where it starts: choose the first folder with one of these."""
        holders = (at for at in self._folders for name in names if os.path.exists(at / name))
        self.found.start_folder = self.found.start_folder or next(holders, None)

    def _text(self, path: Path, start: str = "") -> str:
        """A script's text, or nothing if the file is not one that begins with `start`."""
        changeable = self._is_changeable(path)
        if (changeable or not self._trusted) and not self._is_readable(path):
            return ""
        text = _read_text(path)
        if not text.startswith(start):
            return ""
        self._trusted &= not changeable
        return text


def _read_text(path: Path) -> str:
    # Not blocking, since code may have put a FIFO there.
    with (
        contextlib.suppress(OSError),
        open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file,
    ):
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return os.fsdecode(file.read(_MAX_SCRIPT_BYTES)).replace("\0", "")
    return ""
