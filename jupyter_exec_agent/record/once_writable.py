"""The store's list of the project's paths that a grant has ever let code write."""

import os
from collections.abc import Iterable
from pathlib import Path

from .store import Store


class OnceWritablePaths:
    """Code may have left a false environment in one, and an environment is trusted: it names the
    folders that a kernel can read, and the Python that installs packages with the network."""

    def __init__(self, store: Store, project: Path) -> None:
        self._store = store
        self._project = project

    def add(self, paths: Iterable[Path]) -> None:
        new = {path for path in paths if self._project in path.parents} - self._all()
        names = (os.fsencode(path.relative_to(self._project)) for path in new)
        if new:
            sql = "INSERT OR IGNORE INTO once_writable (path) VALUES (?)"
            self._store.write_together(*((sql, [name]) for name in names))

    def includes(self, path: Path) -> bool:
        return not self._all().isdisjoint((path, *path.parents))

    def _all(self) -> set[Path]:
        rows = self._store.query("SELECT path FROM once_writable")
        return {self._project / os.fsdecode(name) for (name,) in rows}
