"""Interprets the settings that name paths and commands: what they open, and what is ignored."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..settings import ExecAgentSettings, Paths
from ..workspace.layout import is_private_entry
from .environment import search_path
from .filesystem import follows_symlink_in, is_inside, real_path, symlinks_followed
from .installation import environment_of
from .secret_paths import secret_paths


class PathSettings:
    """`read_paths`, `write_paths`, `allowed_commands` and the tools' paths, for one project.

    Symlinks are resolved again at each call, as they may change between two kernels.
    """

    def __init__(
        self, settings: ExecAgentSettings, paths: Paths, config_files: Iterable[str] = ()
    ) -> None:
        self._settings = settings
        self._paths = paths
        self._trusted_programs: dict[str, str | None] = {}
        self.writable_by_grants: Sequence[Path] = ()
        """What the code of any session can write because a person granted it."""
        self.secrets = secret_paths(paths, [*config_files, *self._tool_paths()])

    def absolute(self, name: str) -> Path:
        """A setting's path, which is relative to the project and may start with `~`."""
        return self._paths.root / os.path.expanduser(name)

    def granted(self, names: Iterable[str]) -> list[Path]:
        """Those of a setting's paths that are safe to open to code."""
        return [path for path in map(self.absolute, names) if not self._reason_to_ignore(path)]

    def ignored(self) -> list[str]:
        """A sentence for each path or command in the settings that has no effect."""
        sentences = []
        for setting in ("read_paths", "write_paths"):
            for name in getattr(self._settings, setting):
                path = self.absolute(name)
                if reason := self._reason_to_ignore(path):
                    sentences.append(f"{setting}: {name} {reason}.")
                elif not os.path.exists(path):
                    sentences.append(f"{setting}: {name} does not exist.")
        for name in self._settings.allowed_commands or ():
            if not find_allowed_command(name):
                sentences.append(f"allowed_commands: {name} is not on PATH.")
        return sentences

    def code_can_change(self, path: Path, nested_rules: bool) -> bool:
        """Whether confined code could have written this path, or a symlink that leads to it."""
        writable = self._writable_folders()
        for step in (real_path(path), *symlinks_followed(path)):
            if is_inside(step, writable) and not (
                nested_rules and self._is_in_protected_environment(step, writable)
            ):
                return True
        return False

    def find_trusted_program(self, name: str) -> str | None:
        """Find a program that starts unconfined, and so must not be one that code can replace."""
        if name not in self._trusted_programs:
            folders = [
                folder
                for folder in os.get_exec_path()
                if os.path.isabs(folder)
                and not self.code_can_change(Path(folder, name), nested_rules=True)
            ]
            self._trusted_programs[name] = shutil.which(name, path=os.pathsep.join(folders))
        return self._trusted_programs[name]

    def tools_code_can_change(self) -> list[Path]:
        """The tools' paths that code could change or create, even though they are hidden."""
        writable = self._writable_folders()
        return [
            path
            for path in self._tool_paths()
            if follows_symlink_in(path, writable)
            or any(folder.is_relative_to(real_path(path)) for folder in writable)
            or (is_inside(real_path(path), writable) and not os.path.exists(path))
        ]

    def _tool_paths(self) -> list[Path]:
        """What the server runs outside the sandbox. It can hold keys, and must stay unchanged."""
        values = [self._settings.tools_dir, self._settings.mcp_servers]
        return [self.absolute(value) for value in values if value and isinstance(value, str)]

    def _writable_folders(self) -> list[Path]:
        named = [real_path(self.absolute(name)) for name in self._settings.write_paths]
        return [self._paths.workspace, *named, *self.writable_by_grants]

    def _reason_to_ignore(self, path: Path) -> str | None:
        if is_inside(real_path(path), self.secrets):
            return "holds the server's secrets or the record"
        # Code could point such a symlink at any file, and read that in its next kernel.
        if follows_symlink_in(path, self._writable_folders()):
            return "leads through a link that code can change, so name the link's target"
        return None

    def _is_in_protected_environment(self, path: Path, writable: Sequence[Path]) -> bool:
        project = self._paths.root
        if path == project or not path.is_relative_to(project):
            return False
        top_entry = project / path.relative_to(project).parts[0]
        opened_by_owner = any(folder.is_relative_to(top_entry) for folder in writable)
        return is_protected_environment(top_entry) and not opened_by_owner


def is_protected_environment(top_entry: Path) -> bool:
    """An environment such as the project's .venv stays read-only even in a writable project."""
    is_environment = environment_of(top_entry) == top_entry
    return is_environment and is_private_entry(top_entry.name) and not top_entry.is_symlink()


def find_allowed_command(name: str) -> Path | None:
    """The program, or folder of programs, that an entry of `allowed_commands` names."""
    if os.path.isabs(name) and os.path.isdir(name):
        return Path(name)
    program = shutil.which(name, path=search_path(os.environ))
    return Path(program).absolute() if program else None
