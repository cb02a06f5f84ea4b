"""Tells which of a folder's files git ignores, for a walk that goes from the top down."""

import os
import re
from pathlib import Path

from pathspec import GitIgnoreSpec

from .descriptors import FILE_FLAGS

_MAX_FILE_BYTES = 2**18
# Code can write a .gitignore, and a line with more wildcards could take minutes to match.
_MAX_WILDCARDS_IN_A_NAME = 3
_MAX_WILDCARDS = 6
_WILDCARD = re.compile(r"\*+")


class IgnoreRules:
    """The `.gitignore` files in and beneath a folder, and those above it in its repository."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        repository = next(
            (p for p in (folder, *folder.parents) if os.path.exists(p / ".git")), None
        )
        self._top = str(repository or folder)
        self._excludes = _read(f"{self._top}/.git/info/exclude")
        self._specs: dict[str, GitIgnoreSpec | None] = {}
        if self._is_ignored(str(folder), "/"):  # it is no part of that repository
            self._top, self._excludes = str(folder), None

    def ignores(self, path: str, *, is_folder: bool) -> bool:
        """For a relative path whose folder is not ignored. The nearest rule decides."""
        return self._is_ignored(f"{self._folder}/{path}", "/" if is_folder else "")

    def _is_ignored(self, absolute: str, ending: str) -> bool:
        if absolute == self._top:
            return False
        holder = absolute
        while len(holder) > len(self._top):
            holder = holder.rpartition("/")[0]
            if holder not in self._specs:
                self._specs[holder] = _read(f"{holder}/.gitignore")
            verdict = _verdict(self._specs[holder], absolute[len(holder) + 1 :] + ending)
            if verdict is not None:
                return verdict
        return bool(_verdict(self._excludes, absolute[len(self._top) + 1 :] + ending))


def _verdict(spec: GitIgnoreSpec | None, path: str) -> bool | None:
    """None if no line matches."""
    return spec.check_file(path).include if spec else None


def _read(path: str) -> GitIgnoreSpec | None:
    try:
        with open(os.open(path, FILE_FLAGS), "rb") as file:
            text = os.fsdecode(file.read(_MAX_FILE_BYTES) or b"")
    except OSError:
        return None
    return GitIgnoreSpec.from_lines(filter(_is_usable, text.removeprefix("\ufeff").splitlines()))


def _is_usable(line: str) -> bool:
    """Git passes over a malformed line too."""
    counts = [len(_WILDCARD.findall(name)) for name in line.split("/")]
    if max(counts) > _MAX_WILDCARDS_IN_A_NAME or sum(counts) > _MAX_WILDCARDS:
        return False
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
