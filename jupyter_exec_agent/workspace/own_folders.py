"""Creates our folders in the person's project so that their `git status` does not show them."""

import contextlib
from pathlib import Path

from ..inkernel.git_command import IGNORE_ALL


def create_own_folder(folder: Path) -> None:
    """A folder that exists is left alone: it may be the person's, or they deleted its file."""
    if folder.is_dir():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        with contextlib.suppress(OSError), open(folder / ".gitignore", "x") as file:
            file.write(IGNORE_ALL)  # on a full disk, code must still run
