"""Builds a kernel's `Policy` from the settings, the project and what its command needs."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..settings import ExecAgentSettings, Paths
from ..workspace.layout import is_private_entry
from . import installation
from .filesystem import (
    existing,
    inode_without_symlinks,
    is_inside,
    list_folder,
    real_path,
    symlinks_followed,
)
from .grantable import GrantablePaths
from .kernelspec.dependencies import Dependencies
from .path_settings import PathSettings, find_allowed_command, is_protected_environment
from .policy import NO_PATHS, GrantedPaths, Policy
from .tool_settings import CHECKER_SETTINGS, GIT_SETTINGS, repository_of, submodule_links

DEVICES = Path("/dev")
_GPU_DEVICES = ("nvidia*", "dri", "kfd", "dxg", "accel")
_SYSTEM_PATHS = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/etc", "/sys"),
    *("/nix/store", "/var/cache/fontconfig", "/var/lib/R", "/var/lib/texmf"),
    "/etc/resolv.conf",  # often a symlink into /run
)

_PathTest = Callable[[Path], bool]


class PolicyBuilder:
    """Builds one project's policies. Each reflects the files as they are at that moment."""

    def __init__(
        self, settings: ExecAgentSettings, paths: Paths, path_settings: PathSettings
    ) -> None:
        self._settings = settings
        self._paths = paths
        self._path_settings = path_settings
        self.grantable = GrantablePaths(paths, path_settings.secrets)

    def build(
        self,
        dependencies: Dependencies | None = None,
        nested_rules: bool = True,
        granted: GrantedPaths = NO_PATHS,
    ) -> Policy:
        """Without `dependencies`, this is what every kernel may do."""
        settings, paths, path_settings = self._settings, self._paths, self._path_settings
        dependencies = dependencies or Dependencies()

        @functools.cache
        def code_can_change(path: Path) -> bool:
            return path_settings.code_can_change(path, nested_rules)

        home = real_path(Path.home())
        system = [real_path(path) for path in _SYSTEM_PATHS]

        # The server's Python and the kernel's. An interpreter in ~/bin must not open all of ~.
        server_installation = installation.server_paths()
        kernel_installation = _installation_paths(dependencies, code_can_change)
        installed = list(dict.fromkeys([*server_installation, *kernel_installation]))
        read = [path for path in map(real_path, installed) if not home.is_relative_to(path)]

        # The system, the project, the workspace, and what the owner added.
        read_paths = path_settings.granted(settings.read_paths)
        write_paths = path_settings.granted(settings.write_paths)
        read += [*system, paths.root, *map(real_path, read_paths)]
        write = [paths.workspace, *map(real_path, write_paths)]
        if is_inside(paths.notebooks, write):
            read.append(paths.notebooks)

        granted_read, granted_write = self.usable(granted)
        read += granted_read
        write += granted_write
        if granted_write and nested_rules:
            read += [link for link in submodule_links(paths.root) if is_inside(link, granted_write)]

        # Packages that were installed as editable, without the rest of their checkouts.
        trusted = [path for path in kernel_installation if not code_can_change(path)]
        editable = [
            folder
            for folder in installation.editable_folders([*server_installation, *trusted])
            if not code_can_change(folder)
        ]
        listed = [
            folder
            for folder in map(real_path, editable)
            if not home.is_relative_to(folder) and not is_inside(folder, [*read, *write])
        ]
        read += [entry for folder in listed for entry in installation.importable_entries(folder)]

        # Dot files that tools need. Without its own, git would list ignored files as new.
        needed_names = GIT_SETTINGS | CHECKER_SETTINGS if dependencies.works_in_project else set()
        top = repository_of(paths.root)
        if top and top / ".git" in read:
            needed_names |= GIT_SETTINGS
            above = [folder for folder in paths.root.parents if folder.is_relative_to(top)]
            read += _regular_files(above, GIT_SETTINGS)
            listed += [top] if above and not home.is_relative_to(top) else []
        read += _regular_files([paths.root], needed_names)

        programs = None
        if settings.allowed_commands is not None:
            programs = _allowed_programs(settings.allowed_commands, dependencies, code_can_change)
            read += [path for path in programs if not is_inside(path, [*read, *write])]

        hidden = list(path_settings.secrets)
        if _is_readable_only_as_system(home, system, [*read, *write]):
            hidden.append(home)
        for entry in list_folder(paths.root):
            if is_private_entry(entry.name) and not entry.is_symlink():
                if is_protected_environment(entry):
                    read.append(entry)
                elif entry not in read and entry not in write:
                    hidden.append(entry)

        unresolved = {*installed, *dependencies.programs, *editable, *read_paths, *write_paths}
        unresolved.update(map(Path, _SYSTEM_PATHS))
        return Policy(
            read=existing(path for path in read if path not in write and path not in hidden),
            write=existing(path for path in write if path not in hidden),
            hidden=existing(hidden),
            devices=existing(path for pattern in _GPU_DEVICES for path in DEVICES.glob(pattern)),
            network=settings.allow_network,
            programs=programs,
            listed=existing(listed),
            links=existing(link for path in unresolved for link in symlinks_followed(path)),
            nested_rules=nested_rules,
            granted_inodes=tuple(sorted({**granted_read, **granted_write}.items())),
        )

    def for_installer(self, python: Path, readable: Sequence[Path]) -> Policy:
        """For pip: the network and a Python, but neither the project nor the workspace."""
        paths, home = self._paths, real_path(Path.home())
        launcher_python = real_path(sys.executable)
        installed = [installation.program_paths(each)[0] for each in (python, launcher_python)]
        unresolved = [*map(Path, _SYSTEM_PATHS), *installed, *readable]
        system = [real_path(path) for path in _SYSTEM_PATHS]
        hidden = [*self._path_settings.secrets, paths.root, paths.workspace, paths.notebooks]
        if home not in system and home != Path("/"):
            hidden.append(home)
        read = [path for path in map(real_path, unresolved) if path not in hidden]
        return Policy(
            read=existing(read),
            write=(),
            hidden=existing(hidden),
            devices=(),
            network=True,
            programs=None,
            links=existing(link for path in unresolved for link in symlinks_followed(path)),
        )

    def usable(self, granted: GrantedPaths) -> tuple[dict[Path, int], dict[Path, int]]:
        """The granted paths to read and to write that are still safe, with their inodes."""
        parts = (part for path in granted.write for part in self.grantable.writable_parts(path))
        write = [part for part in parts if os.access(part, os.W_OK)]
        read = [
            path
            for path in granted.read
            # In a writable folder, a path to read would become read-only.
            if not is_inside(path, write) and not self.grantable.why_never(path, "read")
        ]
        return _with_inodes(read), _with_inodes(write)


def _regular_files(folders: Sequence[Path], names: Iterable[str]) -> list[Path]:
    files = (folder / name for name in names for folder in folders)
    return [file for file in files if os.path.isfile(file) and not os.path.islink(file)]


def _with_inodes(paths: Sequence[Path]) -> dict[Path, int]:
    return {path: inode for path in paths if (inode := inode_without_symlinks(path))}


def _installation_paths(dependencies: Dependencies, code_can_change: _PathTest) -> list[Path]:
    """The installations that the kernel's command needs."""
    paths = []
    for dependency in dict.fromkeys([*dependencies.programs, *dependencies.readable]):
        if dependency in dependencies.programs:
            needed = installation.program_paths(dependency)
        else:
            needed = installation.readable_paths(dependency)
        if code_can_change(dependency) or code_can_change(dependency / "bin" / "python"):
            # Code could point such a symlink at any file, and read that in its next kernel.
            needed = [path for path in needed if installation.is_python_installation(path)]
        paths += needed
    return list(dict.fromkeys(paths))


def _allowed_programs(
    allowed_commands: Sequence[str], dependencies: Dependencies, code_can_change: _PathTest
) -> tuple[Path, ...]:
    """The allowed commands, and the programs without which no kernel or shell would start."""
    candidates = list(dependencies.programs)
    for environment in dependencies.environments:
        if environment in dependencies.readable:
            candidates += [environment / "bin" / name for name in ("python", *allowed_commands)]
    programs = [
        path
        for path in candidates
        if not code_can_change(path)
        or installation.is_python_installation(real_path(path).parent.parent)
    ]
    for name in (sys.executable, "bash", "sh", *allowed_commands):
        if program := find_allowed_command(name):
            programs.append(program)
    for folder in ("/lib", "/lib64"):
        programs += Path(folder).glob("ld-*.so*")  # the dynamic loader
    return existing(map(real_path, programs))


def _is_readable_only_as_system(home: Path, system: list[Path], opened: list[Path]) -> bool:
    """Whether a home folder such as /usr/home/me is open only because a system folder holds it."""
    opened_otherwise = set(opened) - set(system)
    return home not in system and is_inside(home, system) and not is_inside(home, opened_otherwise)
