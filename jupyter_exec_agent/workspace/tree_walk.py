"""Walks a tree by descriptors, so that no path is resolved twice and no symlink is followed."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..workers import cancellable, check_cancelled

OnSkip = Callable[[str, str], None]
"""Takes the path of an entry that exists and is not listed, and the reason."""

_NOT_UTF8 = re.compile("[\ud800-\udfff]")  # how Python decodes such bytes in a file name
_MAX_DEPTH = 64
_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Without O_NONBLOCK, opening a named pipe would wait for ever.
_FILE_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_GONE = (errno.ENOENT, errno.ENOTDIR)
_UNREADABLE = (errno.EACCES, errno.ELOOP)


class FoundFile(NamedTuple):
    """A regular file. It can be opened until the walk goes on to the next."""

    path: str
    folder: int
    name: str

    def open(self) -> tuple[int, int] | None:
        """A descriptor and the file's size. None if it has just gone, or may not be read."""
        try:
            descriptor = os.open(self.name, _FILE_FLAGS, dir_fd=self.folder)
        except OSError as error:
            if error.errno in (*_GONE, *_UNREADABLE, errno.ENXIO):  # the last is a socket's
                return None
            raise
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            os.close(descriptor)
            return None
        return descriptor, status.st_size


@dataclass(frozen=True)
class TreeWalk:
    """Finds regular files, in the order of their paths' parts."""

    is_hidden: Callable[[str], bool]
    enter: Callable[[str], bool]
    """Decides whether to look inside a folder."""
    on_skip: OnSkip

    def files_in(self, folder: int, path: str) -> Iterator[FoundFile]:
        """`folder` is a descriptor of `path`, which this closes."""
        prefix = "" if path == "." else f"{path}/"
        try:
            for entry in self._list(folder, path):
                check_cancelled()
                child = prefix + entry.name
                if self.is_hidden(child):
                    continue
                if not entry.name.isascii() and _NOT_UTF8.search(entry.name):
                    self.on_skip(child, "its name is not UTF-8")
                elif entry.is_file(follow_symlinks=False):
                    yield FoundFile(child, folder, entry.name)
                elif not entry.is_dir(follow_symlinks=False):
                    self.on_skip(child, "it is a link or a special file")
                elif child.count("/") >= _MAX_DEPTH:
                    self.on_skip(child, "it is nested too deeply")
                elif self.enter(child):
                    inner = None
                    with self._skipping_on_error(child):
                        inner = os.open(entry.name, _FOLDER_FLAGS, dir_fd=folder)
                    if inner is not None:
                        yield from self.files_in(inner, child)
        finally:
            os.close(folder)

    def _list(self, folder: int, path: str) -> list[os.DirEntry[str]]:
        with self._skipping_on_error(path), os.scandir(folder) as listing:
            return sorted(cancellable(listing), key=lambda entry: entry.name)
        return []

    @contextlib.contextmanager
    def _skipping_on_error(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in _UNREADABLE:
                self.on_skip(path, "it cannot be read")
            elif error.errno not in _GONE:
                raise


def with_sizes(files: Iterable[FoundFile]) -> Iterator[tuple[str, int]]:
    """The path and size of each that is still there."""
    for path, folder, name in files:
        try:
            size = os.lstat(name, dir_fd=folder).st_size
        except OSError:
            continue
        yield path, size
