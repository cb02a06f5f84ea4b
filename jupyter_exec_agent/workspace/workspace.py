"""The workspace: its layout, and finding files in it."""

import fnmatch
import functools
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import InvalidArgument, OutsideSandbox
from ..settings import Paths
from .folder import Folder

ARTIFACTS = ".execution_artifacts"
# The sessions' home folder and installed packages.
SUPPORT = ".exec_agent"


class Workspace(Folder):
    def __init__(self, paths: Paths, secrets: Sequence[Path]) -> None:
        def is_hidden(path: Path) -> bool:
            # What code cannot see, the file routes do not show either.
            inside = path.relative_to(paths.workspace).parts
            if paths.workspace == paths.root and inside and is_private_entry(inside[0]):
                return True
            return any(path.is_relative_to(secret) for secret in within)

        within = [secret for secret in secrets if secret.is_relative_to(paths.workspace)]
        super().__init__(paths.workspace, is_hidden)
        self._notebooks = paths.notebooks

    def check_writable(self, path: str) -> None:
        if self.resolve(path).is_relative_to(self._notebooks):
            raise OutsideSandbox(f"{path!r} is part of the record.", "Write to another folder.")

    def delete_file(self, path: str) -> int:
        self.check_writable(path)
        self.check_writable(self.relative(self.locate_entry(path).parent))
        return super().delete_file(path)

    def glob(self, pattern: str) -> Iterator[tuple[str, int]]:
        """Files that match. `**` spans folders; it skips dot-folders, except for attachments."""
        parts = [part for part in pattern.split("/") if part not in ("", ".")]
        if pattern.startswith("/") or ".." in parts:
            raise OutsideSandbox(
                f"{pattern!r} is outside the workspace.", "Give a pattern such as **/*.csv."
            )
        if not 0 < len(parts) <= 32:
            raise InvalidArgument("pattern: it must have 1 to 32 parts.", "Try **/*.csv.")
        if re.search(r"\{[^{}]*/[^{}]*\}", pattern):
            raise InvalidArgument("pattern: braces cannot hold a `/`.", "Make a call for each.")
        if parts[-1] == "**":
            parts.append("*")

        def positions(path: str) -> set[int]:
            """Where in the pattern the path can have got to."""
            reached = {0}
            for name in path.split("/"):
                for at in range(len(parts)):
                    if at in reached and parts[at] == "**":
                        reached.add(at + 1)
                reached = {
                    at + (parts[at] != "**")
                    for at in reached - {len(parts)}
                    if _matches(name, parts[at])
                }
            return reached

        for path, size in self.walk(enter=lambda folder: bool(positions(folder) - {len(parts)})):
            if len(parts) in positions(path):
                yield path, size


def _matches(name: str, part: str) -> bool:
    return any(_matches_plain(name, choice) for choice in _choices(part))


@functools.lru_cache(maxsize=64)
def _choices(part: str) -> list[str]:
    """`*.{csv,tsv}` has two. It keeps its literal meaning as well."""
    pieces = re.split(r"\{([^{},]*,[^{}]*)\}", part)
    options = [piece.split(",") if at % 2 else [piece] for at, piece in enumerate(pieces)]
    if math.prod(map(len, options)) > 100:
        raise InvalidArgument("pattern: its braces make over 100 choices.", "Use `*` instead.")
    return list({part, *map("".join, itertools.product(*options))})


def _matches_plain(name: str, part: str) -> bool:
    if name.startswith(".") and not part.startswith(".") and name != ARTIFACTS:
        return False
    return fnmatch.fnmatchcase(name, part)


def is_private_entry(name: str) -> bool:
    """Whether code is kept from an entry at the top of the project, such as `.env` or `.git`."""
    return name.startswith(".") and name not in (ARTIFACTS, SUPPORT)


def artifact_dir(session_id: str, run_id: str = "") -> str:
    return f"{ARTIFACTS}/{session_id}/{run_id}".rstrip("/")
