"""The workspace as the file operations see it."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import OutsideSandbox
from ..settings import Paths
from .folder import Folder
from .layout import is_private_entry


class Workspace(Folder):
    """The folder that code writes in. What is hidden from code is hidden here too."""

    def __init__(self, paths: Paths, secrets: Sequence[Path]) -> None:
        super().__init__(paths.workspace, self._is_hidden_from_code)
        self._is_project = paths.workspace == paths.root
        self._secrets = tuple(
            f"{secret}/" for secret in secrets if secret.is_relative_to(paths.workspace)
        )
        self._notebooks = paths.notebooks
        self._project = Folder(
            paths.root, lambda path: _is_private(path, paths.root), "the project"
        )

    def start_folder(self, in_project: bool) -> Folder:
        """What a session's `cwd` is relative to."""
        return self._project if in_project else self

    def check_writable(self, path: str) -> None:
        """Refuse a path among the recorded notebooks."""
        if self.resolve(path).is_relative_to(self._notebooks):
            raise OutsideSandbox(f"{path!r} is part of the record.", "Write to another folder.")

    def writable(self, path: str, *, follow_symlink: bool) -> Path:
        """The real path of a file that may be changed."""
        self.check_writable(path)
        if follow_symlink:
            return self.resolve(path)
        entry = self.locate_entry(path)
        self.check_writable(self.relative(entry.parent))
        return entry

    def delete_file(self, path: str) -> int:
        self.writable(path, follow_symlink=False)
        return super().delete_file(path)

    def _is_hidden_from_code(self, path: str) -> bool:
        if self._is_project and _is_private(path, self.root):
            return True
        return f"{path}/".startswith(self._secrets)


def _is_private(path: str, project: Path) -> bool:
    """For a path in the project."""
    top = path.removeprefix(str(project)).lstrip("/").partition("/")[0]
    return bool(top) and is_private_entry(top)
