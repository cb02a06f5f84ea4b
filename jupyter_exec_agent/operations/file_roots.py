"""Where a file tool works: in the workspace, or under a session's policy in the project."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from .. import workers
from ..errors import InvalidArgument, NotFound, OutsideSandbox
from ..sandbox.file_access import FileAccess, Located
from ..sandbox.policy import NO_PATHS
from ..sandbox.remedies import ONLY_SETTINGS
from ..sessions.files.tools import FileCall
from ..sessions.session import Session
from ..workspace.gitignore import IgnoreRules
from ..workspace.glob_pattern import GlobPattern
from ..workspace.layout import is_private_entry
from ..workspace.own_folders import create_own_folder
from ..workspace.tree_walk import FoundFile
from .arguments import Arguments, Name
from .table import Call


class RootArguments(Arguments):
    """Arguments that say where a file tool works, and for which session."""

    root: Literal["workspace", "project"] = "workspace"
    session_id: Name | None = None
    """Its grants and record apply."""


@dataclass
class FileScope:
    """The files that one call may use. Its methods block."""

    call: Call
    root: str
    session: Session | None
    access: FileAccess | None
    """None if the call is for the workspace."""
    ignored_count: int = 0
    """How many files and folders `find` has passed over, because git ignores them."""

    @classmethod
    async def of(cls, call: Call, arguments: RootArguments, path: str) -> "FileScope":
        service, session, access = call.service, None, None
        if arguments.session_id:
            managers = await service.managers()
            session = managers.sessions.get(arguments.session_id)
            if arguments.root == "project" or os.path.isabs(path):
                access = await workers.FILES.run(managers.file_access, session)
        elif arguments.root == "project":
            access = await workers.FILES.run(
                service.confinement.file_access, NO_PATHS, ONLY_SETTINGS
            )
        return cls(call, arguments.root, session, access)

    @property
    def is_unrecorded(self) -> bool:
        """Whether it is for the workspace, and for no session."""
        return self.session is None and self.access is None

    def locate(self, path: str) -> Located:
        return (
            self.access.locate(path) if self.access else Located(self.call.service.workspace, path)
        )

    def open(self, path: str) -> BinaryIO:
        folder, inside = self.locate(path)
        with self.suggesting_other_root(path):
            return folder.open(inside)

    def find(self, pattern: str, *, include_ignored: bool) -> Iterator[FoundFile]:
        """Each file that matches, with the path that it has in a reply."""
        prefix = ""
        if self.access and os.path.isabs(pattern):
            fixed, rest = _split_at_wildcard(pattern)
            folder, start = self.access.locate(fixed)
            prefix = os.path.join(folder.root, "")
            pattern = "/".join([GlobPattern.escape(start), *rest])
        else:
            folder, _ = self.locate(".")
        rules = IgnoreRules(folder.root) if self.access and not include_ignored else None
        if self._is_ours(folder.root / pattern):  # all there is ignored, and yet it was asked for
            rules = None

        def is_wanted(path: str, is_folder: bool) -> bool:
            is_ignored = rules is not None and rules.ignores(path, is_folder=is_folder)
            self.ignored_count += is_ignored and not self._is_ours(folder.root / path)
            return not is_ignored

        for file in folder.find(pattern, is_wanted):
            yield file._replace(path=prefix + file.path) if prefix else file

    def where_else(self) -> str | None:
        """For a `find` that gave nothing."""
        if self.ignored_count:
            return "What git ignores was passed over. include_ignored=true takes it too."
        if self.access is None and self.session and self.session.record.project:
            return 'That was the workspace. For the project, pass root="project".'
        return None

    def to_change(self, path: str, *, follow_symlink: bool = True) -> FileCall:
        service = self.call.service
        if self.session:
            self.session.check_open()
        if self.access is None:
            create_own_folder(service.paths.workspace)
            real = service.workspace.writable(path, follow_symlink=follow_symlink)
        elif self.session is None:
            raise OutsideSandbox(
                "Changing the project takes a session, whose grant and record apply.",
                "Pass session_id.",
            )
        else:
            real = self.access.writable(path, follow_symlink=follow_symlink)
        if path.endswith("/") or real in (service.paths.workspace, service.paths.root):
            raise InvalidArgument(f"path: {path!r} is a folder.", "Name a file.")
        return FileCall(real, path, self.session, self.call.user)

    @contextlib.contextmanager
    def suggesting_other_root(self, path: str) -> Iterator[None]:
        """A `NotFound` in the block gets a better hint if the file is in the other root."""
        try:
            yield
        except NotFound as error:
            if other := self.other_root_with(path):
                message = f"{error.message} The {other} has one."
                raise NotFound(message, f'Pass root="{other}".') from None
            raise

    def other_root_with(self, path: str) -> str | None:
        paths = self.call.service.paths
        other = "workspace" if self.root == "project" else "project"
        folder = paths.workspace if other == "workspace" else paths.root
        path = os.path.normpath(path)
        is_private = is_private_entry(path.partition("/")[0]) or os.path.isabs(path)
        is_there = (
            not is_private and paths.workspace != paths.root and os.path.isfile(folder / path)
        )
        return other if is_there else None

    def _is_ours(self, path: Path) -> bool:
        paths = self.call.service.paths
        return any(map(path.is_relative_to, {paths.workspace, paths.notebooks} - {paths.root}))


def _split_at_wildcard(pattern: str) -> tuple[str, list[str]]:
    parts = pattern.split("/")
    wild = (index for index, part in enumerate(parts) if any(char in part for char in "*?[{"))
    first = next(wild, len(parts))
    return "/".join(parts[:first]) or "/", parts[first:]
