"""What a shell would know at each step of a kernelspec's command, and what it has used so far."""

import contextlib
import os
import shutil
import stat
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..installation import environment_of
from . import environment_managers as managers
from . import shell_words
from .dependencies import Dependencies

_MAX_SCRIPT_BYTES = 64 * 1024


class ShellState:
    """Tracks variables and the working folder, and records each path that is used.

    Confined code may have written a script that the command runs. From the first such script on,
    `trusted` is false. Nothing may then be added to `programs` or `readable`, or code could widen
    its own policy.
    """

    def __init__(
        self,
        variables: Mapping[str, str],
        start_folders: Sequence[Path],
        code_can_change: Callable[[Path], bool],
        code_can_read: Callable[[Path], bool],
    ) -> None:
        """`start_folders` are those in which the command could start, in order of preference."""
        self.dependencies = Dependencies()
        self.variables = {**variables, "PWD": "."}
        self.original_path = variables.get("PATH", "").split(os.pathsep)
        self.start_folders = start_folders
        self.conda_installations: list[Path] = []
        self.trusted = True
        self.code_can_read = code_can_read
        self._code_can_change = code_can_change

    def script_text(self, path: Path, first_characters: str = "") -> str:
        """A script's text, or "" if it must not be read or starts with other characters."""
        is_untrusted = self._code_can_change(path)
        if (is_untrusted or not self.trusted) and not self.code_can_read(path):
            return ""
        text = read_text(path)
        if not text.startswith(first_characters):
            return ""
        if is_untrusted:
            self.trusted = False
        return text

    def assign(self, name: str, value: str) -> None:
        self.variables[name] = value
        for entry in value.split(os.pathsep):
            if not os.path.isabs(entry) or (name == "PATH" and entry in self.original_path):
                continue
            self.dependencies.assigned.append(Path(entry))
            self.grant_environment_of(Path(entry))
            if name == "PATH" and os.path.exists(os.path.join(entry, "python3")):
                self.dependencies.used.append(Path(entry))

    def apply_selection(self, selection: managers.Selection) -> None:
        self.dependencies.variables |= selection.variables
        if self.trusted:
            self.dependencies.readable += selection.readable
        if selection.environment:
            self.activate(selection.environment)

    def activate(self, environment: Path) -> None:
        if shell_words.UNKNOWN in str(environment):
            return
        self.dependencies.environments.append(environment)
        self.dependencies.used.append(environment)
        self.grant_environment_of(environment)
        search_path = self.variables.get("PATH", "")
        self.variables["PATH"] = os.pathsep.join([str(environment / "bin"), search_path])

    def use_program(self, program: str) -> Path | None:
        """Find a program as the shell would, and record it."""
        if "/" in program:
            path = self.use_path(program)
        elif on_path := shutil.which(program, path=self.variables.get("PATH")):
            path = self.use_path(on_path)
        else:
            return None
        if not os.path.isfile(path):
            return None
        if self.trusted:
            self.dependencies.programs.append(path)
        if path.name in managers.CONDA_PROGRAMS and (installation := environment_of(path)):
            self.conda_installations.append(installation)
        return path

    def is_program(self, word: str) -> bool:
        if "/" in word:
            return not os.path.isdir(self.use_path(word))
        return shutil.which(word, path=self.variables.get("PATH")) is not None

    def use_arguments(self, arguments: list[str]) -> None:
        for word in arguments:
            value = word.partition("=")[2] if word.startswith("-") else word
            if "/" in value:
                self.use_path(value)

    def use_path(self, word: str) -> Path:
        path = self.absolute(word)
        self.dependencies.used.append(path)
        self.grant_environment_of(path)
        return path

    def grant_environment_of(self, path: Path) -> None:
        if self.trusted and (environment := environment_of(path)):
            self.dependencies.readable.append(environment)

    def absolute(self, word: str) -> Path:
        """A relative path also decides the start folder, if nothing has yet."""
        path = Path(self.variables["PWD"], word.replace("\0", ""))
        if not path.is_absolute():
            self.choose_start_folder([str(path)])
            path = (self.dependencies.start_folder or self.start_folders[0]) / path
        return Path(os.path.normpath(path))

    def choose_start_folder(self, names: Sequence[str]) -> None:
        """Take the first folder that holds one of these names, unless one is chosen already."""
        if self.dependencies.start_folder:
            return
        for folder in self.start_folders:
            if any(os.path.exists(folder / name) for name in names):
                self.dependencies.start_folder = folder
                return


def read_text(path: Path) -> str:
    """The start of a regular file, or "" for anything else."""
    # Without blocking, since code may have put a FIFO there.
    with (
        contextlib.suppress(OSError),
        open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file,
    ):
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return os.fsdecode(file.read(_MAX_SCRIPT_BYTES)).replace("\0", "")
    return ""
