"""Helpers for paths that may be missing, unreadable or full of symlinks."""

import contextlib
import glob
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

MAX_SYMLINKS = 40
"""How many Linux follows in one path."""
_MAX_SYMLINK_DEPTH = 10


def real_path(path: str | Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of symlinks


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    """Whether the path is one of the folders, or beneath one."""
    parts = path.parts  # `is_relative_to` would take a tenth of a warm session's start
    return any(parts[: len(folder.parts)] == folder.parts for folder in folders)


def existing(paths: Iterable[Path]) -> tuple[Path, ...]:
    """The paths that exist, sorted and without duplicates."""
    return tuple(sorted(path for path in set(paths) if os.path.exists(path)))


def inode_without_symlinks(path: Path) -> int | None:
    """The inode at a path, unless it is missing or a symlink is followed to reach it.

    Each step is opened from the one before, so a symlink cannot slip in between two checks.
    """
    flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_NOFOLLOW | os.O_NONBLOCK
    descriptor = os.open("/", flags)
    try:
        for name in path.parts[1:]:
            parent, descriptor = descriptor, os.open(name, flags, dir_fd=descriptor)
            os.close(parent)
        status = os.fstat(descriptor)
    except OSError:
        return None
    finally:
        os.close(descriptor)
    return None if stat.S_ISLNK(status.st_mode) else status.st_ino


def list_folder(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(folder.iterdir())
    return []


def glob_in(folder: Path, pattern: str) -> list[Path]:
    """Unlike `Path.glob`, this does not raise for a folder that the server may not enter."""
    return [folder / name for name in sorted(glob.glob(pattern, root_dir=str(folder)))]


def symlinks_followed(path: Path) -> Iterator[Path]:
    """Each symlink that is followed to reach an absolute path."""
    # With strings, since pathlib would take a third of a warm session's start here.
    reached = "/"
    pending = str(path).split("/")[::-1]  # a stack: the next part is last
    followed = 0
    while pending and followed < MAX_SYMLINKS:
        step = os.path.normpath(os.path.join(reached, pending.pop()))
        try:
            target = os.readlink(step)
        except OSError:
            reached = step
        else:
            yield Path(step)
            followed += 1
            pending += target.split("/")[::-1]
            if os.path.isabs(target):
                reached = "/"


def follows_symlink_in(path: Path, folders: Sequence[Path], depth: int = 0) -> bool:
    """Whether reaching the path follows a symlink inside the folders, or too many to tell."""
    for step in (*reversed(path.parents), path):
        if os.path.islink(step) and (
            depth > _MAX_SYMLINK_DEPTH
            or is_inside(real_path(step.parent), folders)
            or follows_symlink_in(step.parent / step.readlink(), folders, depth + 1)
        ):
            return True
    return False
