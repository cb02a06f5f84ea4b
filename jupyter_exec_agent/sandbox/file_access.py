"""What the file tools may read and write outside the workspace: what the session's code may."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import InvalidArgument, OutsideSandbox
from ..settings import Paths
from ..workspace.folder import Folder
from ..workspace.layout import is_private_entry
from .filesystem import is_inside, real_path
from .grantable import GrantablePaths
from .policy import Access, GrantedPaths, Policy
from .remedies import Remedies
from .tool_settings import OBEYED_AT_ANY_DEPTH


class Located(NamedTuple):
    """A path that a file tool may open, as a path in a folder."""

    folder: Folder
    path: str


class FileAccess:
    """One session's rights, as a kernel would get them if it started now. Its methods block."""

    def __init__(
        self,
        policy: Policy,
        granted: GrantedPaths,
        opened: Sequence[Path],
        paths: Paths,
        grantable: GrantablePaths,
        remedies: Remedies,
        *,
        is_confined: bool,
    ) -> None:
        """`opened` has the paths that the settings or grants open, to read or to write."""
        self._policy = policy
        self._granted = granted
        self._paths = paths
        self._grantable = grantable
        self._is_ordinary_entry = functools.cache(grantable.is_ordinary_entry)
        self._remedies = remedies
        self._writes_all_of_project = not is_confined or policy.access(paths.root) == "write"
        self._bases = [paths.root, paths.workspace, *sorted(opened)]
        # These may be missing, and so not in the policy.
        self._granted_to_write = [
            path for path in granted.write - {paths.root} if not grantable.why_never(path, "write")
        ]

    def locate(self, path: str) -> Located:
        """`path` is absolute, or relative to the project."""
        real = self._readable(path, _real(self._paths.root, path))
        base = next(base for base in self._bases if real.is_relative_to(base))
        if not base.is_dir():
            base = base.parent
        name = "the project" if base == self._paths.root else str(base)
        return Located(Folder(base, self._is_hidden, name), real.relative_to(base).as_posix())

    def writable(
        self, path: str, *, follow_symlink: bool = True, suggests_itself: bool = False
    ) -> Path:
        """The real path, if a file tool may change it. It need not exist.

        A refusal says to ask for its folder at the project's top, unless `suggests_itself`.
        """
        real = _real(self._paths.root, path)
        folder, name = os.path.split(path)
        if not follow_symlink and name not in ("", ".", ".."):
            real = _real(self._paths.root, folder) / name
        if not self.can_write(real):
            raise self._refusal(f"{path!r} cannot be written.", real, "write", suggests_itself)
        is_workspace_apart = self._paths.workspace != self._paths.root
        if not (is_workspace_apart and real.is_relative_to(self._paths.workspace)):
            base = max((p for p in self._bases if real.is_relative_to(p)), key=lambda p: p.parts)
            if obeyed := OBEYED_AT_ANY_DEPTH.intersection(real.relative_to(base).parts):
                raise OutsideSandbox(
                    f"{path!r} is protected: the person's tools obey {min(obeyed)} unasked.",
                    "Tell the person what to change there.",
                )
        return real

    def can_write(self, path: Path | str) -> bool:
        """For an absolute path. Its symlinks are not followed, so the caller must follow none."""
        path = Path(path)
        top = self._top_of(path)
        if self._policy.access(path) == "write":
            if top is None or not is_private_entry(top.name):
                return True
            # In a writable project, no rule hides a dot entry that does not exist yet.
            return is_inside(
                path, [rule for rule in self._policy.write if rule.is_relative_to(top)]
            )
        if grants := [each for each in self._granted_to_write if path.is_relative_to(each)]:
            return not any(map(os.path.lexists, grants))  # else it is protected inside one
        if top and self._paths.root in self._granted.write:
            return not os.path.lexists(top) and self._is_ordinary_entry(top)
        return False

    def can_revert(self, path: str) -> bool:
        """Where code can change a dot entry that the file tools leave alone, so can an undo."""
        is_in_project = self._top_of(Path(path)) is not None
        return self.can_write(path) or (self._writes_all_of_project and is_in_project)

    def _top_of(self, path: Path) -> Path | None:
        """The entry at the project's top that is this path, or holds it."""
        project = self._paths.root
        return project / path.relative_to(project).parts[0] if project in path.parents else None

    def _is_hidden(self, path: Path | str) -> bool:
        return self._policy.access(path) is None

    def _readable(self, given: str, real: Path) -> Path:
        if not is_inside(real, self._bases):
            where = "outside the project, and in no granted folder"
            raise self._refusal(f"{given!r} is {where}.", real, "read")
        if self._is_hidden(real):
            raise self._refusal(f"The sandbox hides {given!r}.", real, "read")
        return real

    def _refusal(
        self, message: str, path: Path, access: Access, suggests_itself: bool = False
    ) -> OutsideSandbox:
        """It names the path to ask for, which must exist."""
        project, why_never = self._paths.root, self._grantable.why_never
        wanted = next(each for each in (path, *path.parents) if os.path.exists(each))
        reason = why_never(wanted, access)
        if access == "write" and (top := self._top_of(path)):
            if wanted == project and not self._is_ordinary_entry(top):
                reason = why_never(top, access) or f"{top.name} must exist to be asked for"
            elif wanted != project and not suggests_itself and not why_never(top, access):
                wanted = top  # the next edit is likely to be near this one
        if reason:
            return OutsideSandbox(
                f"{message} No grant opens it, because {reason}.", "Tell the person what you need."
            )
        if self._remedies.session_id is None and not self._granted:
            advice = "Pass the session_id of a session that has been granted it."
            return OutsideSandbox(message, f"{advice} {self._remedies.for_path(None, access)}")
        is_too_wide = real_path(Path.home()).is_relative_to(wanted)
        return OutsideSandbox(
            message, self._remedies.for_path(None if is_too_wide else wanted, access)
        )


def _real(project: Path, path: str) -> Path:
    try:
        if "\0" not in path:
            return real_path(project / path)
    except (ValueError, OSError):
        pass
    raise InvalidArgument(
        f"path: {path[:200]!r} is not a valid path.", "Give one relative to the project."
    )
