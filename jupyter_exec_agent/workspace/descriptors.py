"""Opens absolute paths without following a symlink, which confined code could swap in."""

import contextlib
import os
from collections.abc import Iterator

FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Without O_NONBLOCK, opening a named pipe would wait for ever.
FILE_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
# With O_PATH, a folder that can be entered but not listed opens too.
_STEP_FLAGS = FOLDER_FLAGS | getattr(os, "O_PATH", 0)


@contextlib.contextmanager
def open_parent(path: str) -> Iterator[tuple[int, str]]:
    """A descriptor of the folder that holds `path`, and the last part of the path."""
    *folders, name = path.split("/")[1:]
    folder = os.open("/", _STEP_FLAGS)
    try:
        for part in folders:
            parent, folder = folder, os.open(part, _STEP_FLAGS, dir_fd=folder)
            os.close(parent)
        yield folder, name
    finally:
        os.close(folder)


@contextlib.contextmanager
def opened(name: str, flags: int, folder: int) -> Iterator[int]:
    """A descriptor of an entry in an open folder."""
    descriptor = os.open(name, flags, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
