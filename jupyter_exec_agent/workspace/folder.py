"""Reads, writes and lists files in a folder, without ever following a symlink out of it."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from ..errors import ExecAgentError, InvalidArgument, NotFound, OutsideSandbox
from .glob_pattern import GlobPattern
from .layout import draft_name
from .own_folders import create_own_folder
from .tree_walk import FoundFile, OnSkip, TreeWalk, with_sizes

_PROJECT_HINT = 'For the person\'s files, pass root="project".'
_MAX_PATH_BYTES = 4000
_MAX_QUOTED_CHARS = 200
_EXECUTE_BITS = stat.S_IXUSR | stat.S_IXGRP | stat.S_IXOTH
# Errors that the caller's path causes, and not the server or its disk.
_BAD_PATH_ERRORS = {
    errno.ENOTDIR,
    errno.EISDIR,
    errno.ENAMETOOLONG,
    errno.EACCES,
    errno.EBUSY,
    errno.ENXIO,
    errno.ENOTEMPTY,
}


def _say_nothing(path: str, reason: str) -> None:
    pass


class Folder:
    """A folder that confined code can change at any moment. Paths are relative to its root.

    A path is checked, and then opened one part at a time without following symlinks, so that code
    cannot swap a part of it between the check and the use.
    """

    def __init__(
        self,
        root: Path,
        is_hidden: Callable[[str], bool] = lambda _: False,
        name: str = "the workspace",
    ) -> None:
        """`is_hidden` takes an absolute path, as a string: a search asks about every file."""
        self.root = root
        self._is_hidden = is_hidden
        self._name = name
        self._path_hint = (
            f"Give a path relative to {name}, without `..` or a symlink that leads out of it."
        )

    def resolve(self, path: str) -> Path:
        """The real path, if it is valid, inside this folder and not hidden. It need not exist."""
        try:
            if "\0" in path or len(os.fsencode(path)) > _MAX_PATH_BYTES:
                raise ValueError
            real = Path(os.path.realpath(self.root / path))
        except (ValueError, OSError):
            quoted = path[:_MAX_QUOTED_CHARS]
            raise InvalidArgument(
                f"path: {quoted!r} is not a valid path.", self._path_hint
            ) from None
        if not real.is_relative_to(self.root) or self._is_hidden(str(real)):
            hint = f"{self._path_hint} {_PROJECT_HINT}"
            raise OutsideSandbox(f"{path!r} is outside {self._name}.", hint)
        if path.startswith("/"):
            raise OutsideSandbox(f"{path!r} is absolute.", f"Send {self.relative(real)!r}.")
        return real

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def open(self, path: str) -> BinaryIO:
        """Open a regular file for reading."""
        with self._open_parent(path, create=False) as (folder, name):
            # Without O_NONBLOCK, opening a named pipe would wait for ever.
            file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(file).st_mode):
            os.close(file)
            raise InvalidArgument(f"path: {path!r} is not a file.", "List files with glob_files.")
        return os.fdopen(file, "rb")

    @contextlib.contextmanager
    def replace(self, path: str, mode: int = 0o666) -> Iterator[BinaryIO]:
        """Write a file atomically: it appears when the block ends, if the block succeeds."""
        with self._open_parent(path, create=True) as (folder, name):
            draft = draft_name(secrets.token_hex(6))
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            try:
                with os.fdopen(os.open(draft, flags, mode, dir_fd=folder), "wb") as file:
                    with contextlib.suppress(FileNotFoundError):  # a script stays executable
                        executable = os.lstat(name, dir_fd=folder).st_mode & _EXECUTE_BITS
                        os.fchmod(file.fileno(), os.fstat(file.fileno()).st_mode | executable)
                    yield file
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    def remove(self, path: str) -> None:
        """Remove a file or a tree if it is there. A symlink's target is left alone."""
        parent, _, name = path.rpartition("/")
        with contextlib.suppress(NotFound), self._open_folder(parent) as folder:
            if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                shutil.rmtree(name, dir_fd=folder)
            else:
                os.unlink(name, dir_fd=folder)

    def delete_file(self, path: str) -> int:
        """Delete one file, and return its size. A symlink's target is left alone."""
        self.resolve(path)
        entry = self.locate_entry(path)
        parts = entry.parent.relative_to(self.root).parts
        with self._open_parts(path, parts, create=False) as folder:
            status = os.lstat(entry.name, dir_fd=folder)
            if stat.S_ISDIR(status.st_mode):
                raise _is_a_folder_error(path)
            os.unlink(entry.name, dir_fd=folder)
        return status.st_size

    def locate_entry(self, path: str) -> Path:
        """Like `resolve`, but a symlink at the end of the path is not followed."""
        given = PurePosixPath(path)
        if given.name in ("", ".."):
            self.resolve(path)
            raise _is_a_folder_error(path)
        entry = self.resolve(str(given.parent)) / given.name
        if self._is_hidden(str(entry)):
            raise OutsideSandbox(f"{path!r} is outside {self._name}.", self._path_hint)
        return entry

    def remove_if_empty(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        with contextlib.suppress(OSError, ExecAgentError), self._open_folder(parent) as folder:
            os.rmdir(name, dir_fd=folder)

    def glob(
        self, pattern: str, is_wanted: Callable[[str, bool], bool] = lambda path, is_folder: True
    ) -> Iterator[tuple[str, int]]:
        """The path and size of each file that matches. See `GlobPattern`."""
        return with_sizes(self.find(pattern, is_wanted))

    def find(self, pattern: str, is_wanted: Callable[[str, bool], bool]) -> Iterator[FoundFile]:
        """Each file that matches. `is_wanted` takes a path, and whether it is a folder's."""
        matcher = GlobPattern(pattern)
        for file in self._walk(
            ".", lambda path: matcher.may_match_inside(path) and is_wanted(path, True), _say_nothing
        ):
            if matcher.matches(file.path) and is_wanted(file.path, False):
                yield file

    def walk(
        self,
        path: str = ".",
        enter: Callable[[str], bool] = lambda _: True,
        on_skip: OnSkip = _say_nothing,
    ) -> Iterator[tuple[str, int]]:
        """Each regular file's path and size. See `TreeWalk`."""
        return with_sizes(self._walk(path, enter, on_skip))

    def _walk(
        self, path: str, enter: Callable[[str], bool], on_skip: OnSkip
    ) -> Iterator[FoundFile]:
        try:
            with self._open_folder(path) as opened:
                folder = os.dup(opened)
        except NotFound:
            return
        except ExecAgentError:
            on_skip(path, "it cannot be read")
            return
        root = os.path.join(self.root, "")
        walk = TreeWalk(lambda inside: self._is_hidden(root + inside), enter, on_skip)
        yield from walk.files_in(folder, PurePosixPath(path).as_posix())

    @contextlib.contextmanager
    def _open_parent(self, path: str, create: bool) -> Iterator[tuple[int, str]]:
        """A descriptor of the folder that holds `path`, and the last part of the path."""
        *folders, name = self.resolve(path).relative_to(self.root).parts or ["."]
        with self._open_parts(path, folders, create) as folder:
            yield folder, name

    def _open_folder(self, path: str) -> contextlib.AbstractContextManager[int]:
        parts = self.resolve(path).relative_to(self.root).parts
        return self._open_parts(path, parts, create=False)

    @contextlib.contextmanager
    def _open_parts(self, path: str, folders: Sequence[str], create: bool) -> Iterator[int]:
        """Open nested folders from the root down, and yield the last one's descriptor.

        An `OSError`, from the caller's block too, becomes an error about `path` where it can.
        """
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        with contextlib.ExitStack() as opened:
            try:
                if create:
                    create_own_folder(self.root)
                folder = os.open(self.root, flags)
                opened.callback(os.close, folder)
                for part in folders:
                    if create:
                        with contextlib.suppress(FileExistsError):
                            os.mkdir(part, dir_fd=folder)
                    folder = os.open(part, flags, dir_fd=folder)
                    opened.callback(os.close, folder)
                yield folder
            except OSError as error:
                if error.errno == errno.ELOOP:
                    raise OutsideSandbox(
                        f"{path!r} leads through a symlink.", self._path_hint
                    ) from None
                if error.errno in (errno.ENOENT, errno.ENOTDIR) and not create:
                    hint = "Find it with glob_files."
                    raise NotFound(f"There is no file {path!r}.", hint) from None
                if error.errno in _BAD_PATH_ERRORS:
                    raise InvalidArgument(
                        f"path: {path!r}: {error.strerror}.", self._path_hint
                    ) from None
                raise


def _is_a_folder_error(path: str) -> InvalidArgument:
    return InvalidArgument(f"path: {path!r} is a folder.", "Name a file, or remove it from code.")
