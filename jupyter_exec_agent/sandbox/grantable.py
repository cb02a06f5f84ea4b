"""Which paths a person can open to code by a grant, and what such a grant leaves out.

Code that could write what later runs outside the sandbox could approve its own next request.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from jupyter_core.paths import jupyter_config_path, jupyter_path

from ..settings import Paths
from ..workspace.layout import is_private_entry
from . import installation
from .filesystem import is_inside, list_folder, real_path
from .policy import Access
from .private_folders import KERNELS_PREFIX, temporary_folders
from .project_environment import environments_in
from .tool_settings import is_obeyed, redirected_settings

_Protected = Iterable[tuple[Path, str]]
"""Paths that no grant may let code write, each with words for what it holds."""

_NOT_FILES = (Path("/proc"), Path("/dev"), Path("/run"))
_REMOVABLE_DISKS = Path("/run/media")
_SYSTEM_FOLDERS = ("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/sys", "/boot", "/nix")
# Data can be kept beneath these, so only they themselves are refused.
_SHARED_FOLDERS = ("/usr", "/opt", "/var")
_OWN_PACKAGE = Path(__file__).parents[1]
_KERNELS_FOLDER = re.compile(rf"{KERNELS_PREFIX}\w{{8}}")  # as `mkdtemp` names it
# Each becomes a mount, and bubblewrap takes only so many arguments.
_MAX_PROJECT_ENTRIES = 500
_RECORD = "the record or Jupyter's secrets"


class GrantablePaths:
    """The limits of grants in one project. Every path here is absolute and has no symlinks."""

    def __init__(self, paths: Paths, secrets: Sequence[Path]) -> None:
        self._paths = paths
        self._secrets = secrets

    def why_never(self, path: Path, access: Access) -> str | None:
        """Why no grant can give this, in words that can follow "because"."""
        return self._why_never(path, access, self._protected() if access == "write" else ())

    def is_ordinary_entry(self, entry: Path) -> bool:
        """Whether a grant of the whole project covers this entry at its top, or would."""
        return self._is_ordinary(entry, self._protected())

    def _is_ordinary(self, entry: Path, protected: _Protected) -> bool:
        if entry.is_symlink() or is_obeyed(entry.name):
            return False
        return not self._why_never(entry, "write", protected)

    def _why_never(self, path: Path, access: Access, protected: _Protected) -> str | None:
        if is_inside(path, self._secrets):
            return f"it holds {_RECORD}"
        if path == Path("/"):
            return "it is the whole machine"
        if is_inside(path, _NOT_FILES) and not path.is_relative_to(_REMOVABLE_DISKS):
            return "it leads to processes, devices or services"
        if path in temporary_folders() or _is_in_kernels_folder(path):
            return "it holds other sessions' private files"
        if access == "write" and path != self._paths.root:
            return self._why_never_written(path, protected)
        if access == "write" and len(list_folder(path)) > _MAX_PROJECT_ENTRIES:
            return f"the project has over {_MAX_PROJECT_ENTRIES} entries at its top"
        return None

    def writable_parts(self, path: Path) -> list[Path]:
        """What a grant to write opens: for the whole project, its ordinary entries one by one.

        Landlock cannot protect anything inside a writable folder, and bubblewrap cannot protect
        a `.envrc` that does not exist yet.
        """
        protected = list(self._protected())
        if self._why_never(path, "write", protected):
            return []
        if path != self._paths.root:
            return [path]
        return [entry for entry in list_folder(path) if self._is_ordinary(entry, protected)]

    def _why_never_written(self, path: Path, all_protected: _Protected) -> str | None:
        project, home = self._paths.root, real_path(Path.home())
        for protected, contents in all_protected:
            if protected.is_relative_to(path):
                return f"it holds {contents}"
            if path.is_relative_to(protected) and not project.is_relative_to(protected):
                return f"it is part of {contents}"
        for folder in (project, home, *temporary_folders(), *map(real_path, _SHARED_FOLDERS)):
            if folder.is_relative_to(path):
                return f"it is too wide: it takes in {folder}"
        if installation.environment_of(path):
            return "it is part of a Python environment"
        folder = project if path.is_relative_to(project) else home
        if path.is_relative_to(folder):
            top, *rest = path.relative_to(folder).parts
            is_one_cache = folder == home and top == ".cache" and bool(rest)
            if is_private_entry(top) and not is_one_cache:
                return f"{top} holds what the person's own tools run or obey unasked"
        return None

    def _protected(self) -> Iterator[tuple[Path, str]]:
        for path in (*self._secrets, self._paths.notebooks):
            yield path, _RECORD
        for name in (*jupyter_config_path(), *jupyter_path()):
            yield real_path(name), "Jupyter's configuration"
        for path in (*installation.server_paths(), _OWN_PACKAGE):
            yield real_path(path), "the server's own code"
        for name in (*filter(os.path.isabs, os.get_exec_path()), *_SYSTEM_FOLDERS):
            yield real_path(name), "the programs that run outside the sandbox"
        for folder in environments_in(self._paths.root):
            yield real_path(folder), "a Python environment"
        yield from redirected_settings(self._paths.root)


def _is_in_kernels_folder(path: Path) -> bool:
    roots = temporary_folders()
    return any(
        _KERNELS_FOLDER.fullmatch(folder.name) and folder.parent in roots
        for folder in (path, *path.parents)
    )
