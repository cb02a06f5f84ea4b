"""A folder that confined code can write to, and that the server must not be led out of."""

import contextlib
import errno
import os
import re
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from ..errors import ExecAgentError, InvalidArgument, NotFound, OutsideSandbox
from ..workers import cancellable

_HINT = "Give a path relative to the workspace, without `..` or a symlink that leads out of it."
_ELSE = "Read the project's files from code."
_NOT_UTF8 = re.compile("[\ud800-\udfff]")


class Folder:
    """Paths are checked, and then opened one step at a time without following symlinks, so that
    code cannot swap a part of the path between the check and the use."""

    def __init__(self, root: Path, is_hidden: Callable[[Path], bool] = lambda _: False) -> None:
        self.root = root
        self._is_hidden = is_hidden

    def resolve(self, path: str) -> Path:
        try:
            if "\0" in path or len(os.fsencode(path)) > 4000:
                raise ValueError
            found = Path(os.path.realpath(self.root / path))
        except (ValueError, OSError):
            raise InvalidArgument(f"path: {path[:200]!r} is not a valid path.", _HINT) from None
        if not found.is_relative_to(self.root) or self._is_hidden(found):
            raise OutsideSandbox(f"{path!r} is outside the workspace.", f"{_HINT} {_ELSE}")
        if path.startswith("/"):
            raise OutsideSandbox(f"{path!r} is absolute.", f"Send {self.relative(found)!r}.")
        return found

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def open(self, path: str) -> BinaryIO:
        with self._parent(path, create=False) as (folder, name):
            # Without O_NONBLOCK, opening a named pipe would wait for ever.
            file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(file).st_mode):
            os.close(file)
            raise InvalidArgument(f"path: {path!r} is not a file.", "List files with glob_files.")
        return os.fdopen(file, "rb")

    @contextlib.contextmanager
    def replace(self, path: str, mode: int = 0o666) -> Iterator[BinaryIO]:
        """Write a file. It takes its place when the block ends, and only if the block succeeds."""
        with self._parent(path, create=True) as (folder, name):
            draft = f".{secrets.token_hex(6)}.draft"
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            try:
                with os.fdopen(os.open(draft, flags, mode, dir_fd=folder), "wb") as file:
                    with contextlib.suppress(FileNotFoundError):  # a script stays executable
                        old = os.lstat(name, dir_fd=folder).st_mode
                        os.fchmod(file.fileno(), os.fstat(file.fileno()).st_mode | old & 0o111)
                    yield file
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    def remove(self, path: str) -> None:
        """Remove a file or a tree if it is there. Of a symlink, only the link goes."""
        parent, _, name = path.rpartition("/")
        with contextlib.suppress(NotFound), self._inside(parent) as folder:
            if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                shutil.rmtree(name, dir_fd=folder)
            else:
                os.unlink(name, dir_fd=folder)

    def delete_file(self, path: str) -> int:
        """Delete one file, and return its size. Of a symlink, only the link goes."""
        self.resolve(path)
        entry = self.locate_entry(path)
        with self._descend(path, entry.parent.relative_to(self.root).parts, False) as folder:
            found = os.lstat(entry.name, dir_fd=folder)
            if stat.S_ISDIR(found.st_mode):
                raise _is_a_folder(path)
            os.unlink(entry.name, dir_fd=folder)
        return found.st_size

    def locate_entry(self, path: str) -> Path:
        """Like `resolve`, but a symlink at the end of the path is not followed."""
        given = PurePosixPath(path)
        if given.name in ("", ".."):
            self.resolve(path)
            raise _is_a_folder(path)
        entry = self.resolve(str(given.parent)) / given.name
        if self._is_hidden(entry):
            raise OutsideSandbox(f"{path!r} is outside the workspace.", _HINT)
        return entry

    def remove_if_empty(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        with contextlib.suppress(OSError, ExecAgentError), self._inside(parent) as folder:
            os.rmdir(name, dir_fd=folder)

    def walk(
        self,
        path: str = ".",
        enter: Callable[[str], bool] = lambda _: True,
        on_skip: Callable[[str, str], None] = lambda path, reason: None,
    ) -> Iterator[tuple[str, int]]:
        """Each regular file's path and size, in the order of their paths' parts.

        `on_skip` is told of each entry that exists and cannot be listed, and why.
        """
        try:
            with self._inside(path) as folder, os.scandir(folder) as listing:
                entries = sorted((e.name, _stat(e)) for e in cancellable(listing))
        except NotFound:
            return
        except ExecAgentError:
            on_skip(path, "it cannot be read")
            return
        for name, found in cancellable(entries):
            child = (PurePosixPath(path) / name).as_posix()
            if not found or self._is_hidden(self.root / child):
                continue
            if _NOT_UTF8.search(name):
                on_skip(child, "its name is not UTF-8")
            elif stat.S_ISREG(found.st_mode):
                yield child, found.st_size
            elif not stat.S_ISDIR(found.st_mode):
                on_skip(child, "it is a link or a special file")
            elif child.count("/") >= 64:
                on_skip(child, "it is nested too deeply")
            elif enter(child):
                yield from self.walk(child, enter, on_skip)

    @contextlib.contextmanager
    def _parent(self, path: str, create: bool) -> Iterator[tuple[int, str]]:
        *folders, name = self.resolve(path).relative_to(self.root).parts or ["."]
        with self._descend(path, folders, create) as folder:
            yield folder, name

    def _inside(self, path: str) -> contextlib.AbstractContextManager[int]:
        return self._descend(path, self.resolve(path).relative_to(self.root).parts, False)

    @contextlib.contextmanager
    def _descend(self, path: str, folders: Sequence[str], create: bool) -> Iterator[int]:
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        with contextlib.ExitStack() as opened:
            try:
                if create:
                    self.root.mkdir(parents=True, exist_ok=True)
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
                    raise OutsideSandbox(f"{path!r} leads through a symlink.", _HINT) from None
                if error.errno in (errno.ENOENT, errno.ENOTDIR) and not create:
                    hint = "Find it with glob_files."
                    raise NotFound(f"There is no file {path!r}.", hint) from None
                if error.errno in _PATHS_FAULT:
                    raise InvalidArgument(f"path: {path!r}: {error.strerror}.", _HINT) from None
                raise


_PATHS_FAULT = {
    errno.ENOTDIR,
    errno.EISDIR,
    errno.ENAMETOOLONG,
    errno.EACCES,
    errno.EBUSY,
    errno.ENXIO,
    errno.ENOTEMPTY,
}


def _is_a_folder(path: str) -> InvalidArgument:
    return InvalidArgument(f"path: {path!r} is a folder.", "Name a file, or remove it from code.")


def _stat(entry: os.DirEntry[str]) -> os.stat_result | None:
    try:
        return entry.stat(follow_symlinks=False)
    except OSError:
        return None
