"""The workspace as the file operations see it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import OutsideSandbox
from ..settings import Paths
from .folder import Folder
from .glob_pattern import GlobPattern
from .layout import is_private_entry


class Workspace(Folder):
    """The folder that code writes in. What is hidden from code is hidden here too."""

    def __init__(self, paths: Paths, secrets: Sequence[Path]) -> None:
        super().__init__(paths.workspace, self._is_hidden_from_code)
        self._is_project = paths.workspace == paths.root
        self._secrets = [secret for secret in secrets if secret.is_relative_to(paths.workspace)]
        self._notebooks = paths.notebooks

    def check_writable(self, path: str) -> None:
        """Refuse a path among the recorded notebooks."""
        if self.resolve(path).is_relative_to(self._notebooks):
            raise OutsideSandbox(f"{path!r} is part of the record.", "Write to another folder.")

    def delete_file(self, path: str) -> int:
        self.check_writable(path)
        self.check_writable(self.relative(self.locate_entry(path).parent))
        return super().delete_file(path)

    def glob(self, pattern: str) -> Iterator[tuple[str, int]]:
        """The path and size of each file that matches. See `GlobPattern`."""
        matcher = GlobPattern(pattern)
        for path, size in self.walk(enter=matcher.may_match_inside):
            if matcher.matches(path):
                yield path, size

    def _is_hidden_from_code(self, path: Path) -> bool:
        parts = path.relative_to(self.root).parts
        if self._is_project and parts and is_private_entry(parts[0]):
            return True
        return any(path.is_relative_to(secret) for secret in self._secrets)
