"""What code may read, write and run, as data that every back end can enforce."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .filesystem import is_inside

Access = Literal["read", "write"]


@dataclass(frozen=True)
class GrantedPaths:
    """The files and folders that a person has opened to a session, as they saw them."""

    read: frozenset[Path] = frozenset()
    write: frozenset[Path] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.read or self.write)

    def includes(self, other: "GrantedPaths") -> bool:
        return self.read >= other.read and self.write >= other.write


NO_PATHS = GrantedPaths()


@dataclass(frozen=True)
class Policy:
    """One kernel's rights. For any file, the deepest listed path that contains it decides."""

    read: tuple[Path, ...]
    write: tuple[Path, ...]
    hidden: tuple[Path, ...]
    devices: tuple[Path, ...]
    network: bool
    programs: tuple[Path, ...] | None
    """The only files and folders to execute from. None allows any that can be read."""
    listed: tuple[Path, ...] = ()
    """Folders on Python's path that can be listed, but of which only some entries can be read."""
    links: tuple[Path, ...] = ()
    """The symlinks through which programs and settings name the readable and writable paths."""
    nested_rules: bool = True
    """Whether a deeper path can take rights away inside a writable folder."""
    inodes: tuple[int, ...] = ()
    """Rules bind to inodes, not names. When a path is replaced, these make the policy compare
    unequal, so that a warm kernel with the old rules is not used."""
    granted_inodes: tuple[tuple[Path, int], ...] = ()
    """The paths in `read` and `write` that come from grants, each with what must be there.
    Another session may be able to swap one for a symlink while this kernel starts."""
    top_inodes: tuple[tuple[Path, int], ...] = ()
    """The project and its entries, where those are readable only one by one."""
    hosts_file: Path | None = None
    """What stands in for /etc/hosts, where the back end can do that."""

    def access(self, path: Path | str) -> Access | None:
        """What code may do with a path that holds no symlinks. None if it may do nothing."""
        if not self.nested_rules and is_inside(Path(path), self.write):
            return "write"
        candidate, rules = str(path), self._rules
        while candidate and candidate not in rules:
            candidate = candidate.rpartition("/")[0]
        return rules.get(candidate or "/")

    @property
    def protected_paths(self) -> list[Path]:
        """What cannot be written although it lies in a writable folder, and holds none."""
        return [
            path
            for path in (*self.read, *self.hidden)
            if self.access(path) != "write"
            and self.access(path.parent) == "write"
            and not any(path in writable.parents for writable in self.write)
        ]

    @functools.cached_property
    def _rules(self) -> dict[str, Access | None]:
        """By strings, since a search asks about every file in the project."""
        rules: dict[str, Access | None] = {str(path): "read" for path in self.read}
        rules |= {str(path): "write" for path in self.write}
        return rules | {str(path): None for path in self.hidden}


@dataclass(frozen=True)
class ExtraAccess:
    """What the settings allow beyond writing the workspace and reading the project."""

    writes_project: bool
    write: tuple[Path, ...]
    read: tuple[Path, ...]
