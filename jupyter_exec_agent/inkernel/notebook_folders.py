"""Runs a notebook's cells in its folder, and with the modules that lie there."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator

from .modules import ModuleWatcher
from .protocol import NotebookSetup


class NotebookFolders:
    """In Lab each notebook has a kernel of its own. Here several can share one."""

    def __init__(self, modules: ModuleWatcher) -> None:
        self._modules = modules
        self._last_cwds: dict[str, str] = {}
        self._last_folder: str | None = None

    @contextlib.contextmanager
    def entered(self, notebook: NotebookSetup) -> Iterator[None]:
        """A `%cd` holds for the notebook's later cells. The caller puts the old folder back."""
        path, folder = notebook["path"], os.path.dirname(notebook["path"])
        last = "" if notebook["is_start"] else self._last_cwds.get(path, "")
        # A contents manager on a database has folders that the disk lacks.
        os.chdir(next(filter(os.path.isdir, (last, folder)), "."))
        if folder != self._last_folder:
            self._forget_namesakes(folder)
        self._last_folder = folder
        add_to_path(folder, before={os.path.dirname(each) for each in self._last_cwds})
        try:
            yield
        finally:
            with contextlib.suppress(FileNotFoundError):
                self._last_cwds[path] = os.getcwd()

    def _forget_namesakes(self, folder: str) -> None:
        """Else its `import config` would get the config.py of an earlier notebook."""
        for name in self._modules.own_versions():
            own = os.path.join(folder, name.partition(".")[0])
            is_here = os.path.isfile(f"{own}.py") or os.path.isfile(f"{own}/__init__.py")
            file = str(getattr(sys.modules.get(name), "__file__", ""))
            if is_here and not os.path.abspath(file).startswith((f"{own}.", f"{own}/")):
                sys.modules.pop(name, None)


def add_to_path(folder: str, before: set[str]) -> None:
    """So that its modules can be imported from elsewhere too, as a restore must.

    It comes after the installed packages, and before the folders of other notebooks.
    """
    others = (index for index, entry in enumerate(sys.path) if entry in before and entry != folder)
    place = next(others, len(sys.path))
    if folder not in sys.path[:place]:
        sys.path[place:] = [folder, *(entry for entry in sys.path[place:] if entry != folder)]
