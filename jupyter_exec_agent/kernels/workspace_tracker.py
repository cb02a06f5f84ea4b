"""Notices when the workspace has been deleted or replaced."""

import contextlib
import os
from pathlib import Path


class WorkspaceTracker:
    """Numbers the directories that have been at the workspace's path.

    Sandbox rules bind to the directory's inode, so a confined kernel cannot use a workspace that
    was deleted and recreated. Such a kernel has an older generation than the current one.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._generation = 0

    def generation(self) -> int:
        """The current directory's number. It creates the workspace if that is missing."""
        previous = self._descriptor
        with contextlib.suppress(FileNotFoundError):
            if previous is not None and os.path.samestat(os.fstat(previous), self._path.stat()):
                return self._generation
        self._path.mkdir(parents=True, exist_ok=True)
        # Held open, or a new directory could get the same inode number.
        self._descriptor = os.open(self._path, os.O_RDONLY)
        if previous is not None:
            os.close(previous)
        self._generation += 1
        return self._generation
