"""Matches paths against a glob pattern. It never touches the file system.

`fnmatch` matches each name. Only `**`, braces and the rule for dot files are ours, because no
library keeps these guarantees:

- A walk must skip the folders that cannot hold a match, so it asks about partial paths
  (`may_match_inside`). Libraries match whole paths, or do the walk themselves, which then cannot
  be cancelled or kept from following a symlink that code swaps in (see `Folder`).
- Wildcards skip dot files, but not the attachments folder. wcmatch skips all or none, and
  pathspec and `PurePath.match` skip none.
- Any pattern takes bounded time. pathspec backtracks for minutes on `*a*a*a*a*a*a*a*a*a*b`.
- Braces also match themselves, and `\\` and `{1..3}` are plain text. wcmatch and bracex read them
  as a shell does, so a file with such a name would not be found by its name.
"""

import fnmatch
import functools
import glob
import itertools
import math
import re

from ..errors import InvalidArgument, OutsideSandbox
from .layout import ARTIFACTS

_ANY_FOLDERS = "**"
_MAX_PARTS = 32
_MAX_ALTERNATIVES = 100
_BRACES_WITH_COMMA = re.compile(r"\{([^{},]*,[^{}]*)\}")
_BRACES_WITH_SLASH = re.compile(r"\{[^{}]*/[^{}]*\}")


class GlobPattern:
    """A pattern for relative paths, such as `data/**/*.{csv,tsv}`."""

    def __init__(self, pattern: str) -> None:
        parts = [part for part in pattern.split("/") if part not in ("", ".")]
        if pattern.startswith("/") or ".." in parts:
            raise OutsideSandbox(
                f"{pattern!r} is outside the workspace.",
                'Give a pattern such as **/*.csv. For the project, add root="project".',
            )
        if not 0 < len(parts) <= _MAX_PARTS:
            raise InvalidArgument(
                f"pattern: it must have 1 to {_MAX_PARTS} parts.", "Try **/*.csv."
            )
        if _BRACES_WITH_SLASH.search(pattern):
            raise InvalidArgument("pattern: braces cannot hold a `/`.", "Make a call for each.")
        if parts[-1] == _ANY_FOLDERS:
            parts.append("*")
        self._parts = parts
        self._positions_in = functools.lru_cache(maxsize=256)(self._find_positions_in)

    @staticmethod
    def escape(path: str) -> str:
        """A pattern that matches this path."""
        return glob.escape(path)

    def matches(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        last = len(self._parts) - 1
        return last in self._positions_in(folder) and _name_matches(name, self._parts[last])

    def may_match_inside(self, folder: str) -> bool:
        """Whether some path beneath this folder could match."""
        return any(position < len(self._parts) for position in self._positions_in(folder))

    def _find_positions_in(self, folder: str) -> set[int]:
        """How many of the pattern's parts a folder's path can have used up.

        `**` allows several answers. Tracking them all at once needs no backtracking.
        """
        positions = {0}
        if folder:
            parent, _, name = folder.rpartition("/")
            positions = {
                position if self._parts[position] == _ANY_FOLDERS else position + 1
                for position in self._positions_in(parent)
                if position < len(self._parts) and _name_matches(name, self._parts[position])
            }
        for position, part in enumerate(self._parts):
            if part == _ANY_FOLDERS and position in positions:
                positions.add(position + 1)  # it can stand for no folder at all
        return positions


def _name_matches(name: str, part: str) -> bool:
    needs_explicit_dot = name.startswith(".") and name != ARTIFACTS
    if part in ("*", _ANY_FOLDERS):
        return not needs_explicit_dot
    return any(
        fnmatch.fnmatchcase(name, alternative)
        for alternative in _expand_braces(part)
        if alternative.startswith(".") or not needs_explicit_dot
    )


@functools.lru_cache(maxsize=64)
def _expand_braces(part: str) -> list[str]:
    """`*.{csv,tsv}` gives `*.csv`, `*.tsv`, and itself, for a name that has braces in it."""
    # The pieces alternate: text outside braces, then the text inside a pair of them.
    pieces = _BRACES_WITH_COMMA.split(part)
    options = [piece.split(",") if index % 2 else [piece] for index, piece in enumerate(pieces)]
    if math.prod(map(len, options)) > _MAX_ALTERNATIVES:
        raise InvalidArgument(
            f"pattern: its braces make over {_MAX_ALTERNATIVES} choices.", "Use `*` instead."
        )
    return list({part, *map("".join, itertools.product(*options))})
