"""Notices when the workspace has been deleted or replaced."""

import contextlib
import os

from ..settings import Paths
from ..workspace.layout import ARTIFACTS, SUPPORT
from ..workspace.own_folders import create_own_folder


class WorkspaceTracker:
    """Numbers the directories that have been at the workspace's path.

    Sandbox rules bind to the directory's inode, so a confined kernel cannot use a workspace that
    was deleted and recreated. Such a kernel has an older generation than the current one.
    """

    def __init__(self, paths: Paths) -> None:
        self._path = paths.workspace
        self._is_project = paths.workspace == paths.root
        self._descriptor: int | None = None
        self._generation = 0

    def generation(self) -> int:
        """The current directory's number. It creates the workspace if that is missing."""
        previous = self._descriptor
        with contextlib.suppress(FileNotFoundError):
            if previous is not None and os.path.samestat(os.fstat(previous), self._path.stat()):
                return self._generation
        create_own_folder(self._path)
        for name in (ARTIFACTS, SUPPORT) if self._is_project else ():
            with contextlib.suppress(OSError):
                create_own_folder(self._path / name)
        # Held open, or a new directory could get the same inode number.
        self._descriptor = os.open(self._path, os.O_RDONLY)
        if previous is not None:
            os.close(previous)
        self._generation += 1
        return self._generation
