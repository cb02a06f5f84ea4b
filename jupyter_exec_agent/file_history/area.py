"""Which paths are tracked, and how a reply names them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..models import ChangedPath
from ..outputs.bounds import valid_text
from ..sandbox.installation import environment_of
from ..settings import Paths
from ..workspace.layout import ARTIFACTS, CACHES, SUPPORT, is_draft, is_private_entry

_TOOLS_FOLDERS = (".git", ".hg", ".jj", ".pixi", ".conda", ".tox", ".nox", ".direnv")


def parents_of(path: str) -> Iterator[str]:
    """The nearest first, without `/`."""
    while path := path.rpartition("/")[0]:
        yield path


class Area:
    """Some files and folders, with all that is beneath them."""

    def __init__(self, paths: Iterable[str | Path] = ()) -> None:
        given = set(map(str, paths))
        self.roots = frozenset(path for path in given if given.isdisjoint(parents_of(path)))
        self._parents = {parent for root in self.roots for parent in parents_of(root)}

    def __contains__(self, path: str) -> bool:
        return path in self.roots or not self.roots.isdisjoint(parents_of(path))

    def touches(self, path: str) -> bool:
        """Whether the path is in it, or is a folder that holds a part of it."""
        return path in self._parents or path in self

    def overlaps(self, other: "Area") -> bool:
        return any(map(self.touches, other.roots))


class Exclusions:
    """What is never tracked: attachments, caches, the record, environments and `.git`."""

    def __init__(self, paths: Paths, secrets: Sequence[Path]) -> None:
        own = (paths.workspace / ARTIFACTS, paths.workspace / SUPPORT, paths.notebooks, paths.state)
        self._paths = set(map(str, (*own, *secrets)))
        self._project = str(paths.root)
        self._is_home = Path(os.path.realpath(Path.home())).is_relative_to(paths.root)

    def has_entry(self, folder: str, name: str) -> bool:
        """For an entry of a folder that is tracked."""
        if folder == self._project and self._has_top_entry(name):
            return True
        return name in CACHES or is_draft(name) or f"{folder}/{name}" in self._paths

    def _has_top_entry(self, name: str) -> bool:
        """This matters only where code can write the whole project."""
        if name in _TOOLS_FOLDERS or (self._is_home and is_private_entry(name)):
            return True
        entry = Path(self._project, name)
        return environment_of(entry) == entry

    def has_root(self, path: str) -> bool:
        return os.path.basename(path) in CACHES or path == "/"


def name_of(path: str, paths: Paths) -> ChangedPath:
    """A path as the API gives it."""
    text = valid_text(path)
    if path.startswith(workspace := os.path.join(paths.workspace, "")):
        return ChangedPath(root="workspace", path=text[len(workspace) :])
    if path.startswith(project := os.path.join(paths.root, "")):
        return ChangedPath(root="project", path=text[len(project) :])
    return ChangedPath(root="granted", path=text)
