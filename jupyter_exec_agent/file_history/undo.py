"""Puts files back as they were before some runs. It blocks.

It never overwrites or removes content of which there is no copy, so it can itself be undone.
"""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..models import RevertOutcome
from ..record.file_changes import FileVersion, are_alike
from ..settings import MiB
from ..workers import cancellable
from .area import parents_of
from .listing import GONE
from .net_changes import NetChange
from .transaction import Transaction


class Result(NamedTuple):
    """What became of one path."""

    outcome: RevertOutcome
    reason: str | None = None
    partly_reverted: bool = False


@dataclass(frozen=True)
class Authority:
    """On whose behalf an undo acts."""

    by_person: bool
    names_the_files: bool
    """Whether the caller chose the files, and so takes the risk that a change was another's."""
    may_write: Callable[[str], bool]


_REVERTED = Result("reverted")
_CHANGED_SINCE = Result("conflict", "It has been changed since.")
_NOT_GRANTED = Result("conflict", "The session may no longer write it.")
_NO_EARLIER_COPY = Result("not_kept", "Its earlier content was too large, or found no room.")
_NO_PRESENT_COPY = Result("not_kept", "There is no room to keep its present content.")
_MAY_BE_ALL_THAT_IS_LEFT = Result(
    "not_kept", "It may be all that is left of a file that cannot be brought back."
)
_CHANGED_BETWEEN = Result(
    "conflict", "Something else changed it between two of these runs. Revert the later run alone."
)
_WHO_ELSE = {
    "agent": "Another run or call was writing there at the same time.",
    "human": "A person saved it at the same time.",
    "unknown": "It changed while the server was not watching.",
}


def decide(change: NetChange, present: FileVersion | None, authority: Authority) -> Result | None:
    """The result for a path that is to stay as it is, or None if it is to be reverted."""
    if are_alike(present, change.before):
        return _REVERTED
    if not are_alike(present, change.after):
        return _CHANGED_SINCE
    if change.has_gap:
        return _CHANGED_BETWEEN
    if not authority.by_person and (change.by_person or change.also_by == "human"):
        return Result("conflict", "A person changed it, so only they can revert it.")
    if change.also_by and not authority.names_the_files:
        how = "choose that file by itself" if authority.by_person else "name it in paths"
        return Result("conflict", f"{_WHO_ELSE[change.also_by]} To revert it anyway, {how}.")
    return None if authority.may_write(change.path) else _NOT_GRANTED


def with_missing_folders(paths: Sequence[str]) -> set[str]:
    """The paths, and the folders that would have to be made for them."""
    folders = {parent for path in paths for parent in parents_of(path)}
    return {*paths, *(folder for folder in folders if not os.path.lexists(folder))}


class Undo:
    """One undo. Make it, and then call `carry_out`."""

    def __init__(
        self, changes: Sequence[NetChange], transaction: Transaction, authority: Authority
    ) -> None:
        self._transaction = transaction
        self._authority = authority
        self._results: dict[str, Result] = {}
        self._wanted: dict[str, FileVersion | None] = {}
        self._present = transaction.look(with_missing_folders([each.path for each in changes]))
        for change in changes:
            if result := decide(change, self._present[change.path], authority):
                self._results[change.path] = result
            else:
                self._wanted[change.path] = change.before
        self._folders_by_inode = {
            wanted.inode: path
            for path, wanted in self._wanted.items()
            if wanted and wanted.kind == "folder"
        }
        self._sources = self._find_moved_files()
        self._moved_paths = set(self._sources.values())
        self._leave_what_is_not_kept()

    def carry_out(self) -> dict[str, Result]:
        with self._transaction.recording(self._present):
            for path in sorted(self._wanted):
                with self._attempt(path):
                    self._unlock_folder(path)
            # In reverse, what is in a folder comes before the folder.
            for path in cancellable(sorted(self._wanted, reverse=True)):
                with self._attempt(path):
                    self._clear(path)
            for path in cancellable(sorted(self._wanted)):
                with self._attempt(path):
                    self._put_back(path)
            for path, wanted in sorted(self._wanted.items(), reverse=True):
                with self._attempt(path):
                    self._finish_folder(path, wanted)
        return self._results | dict.fromkeys(self._wanted, _REVERTED)

    def _find_moved_files(self) -> dict[str, str]:
        """A file that was too large to copy can still be moved back, if it was only renamed.

        Between two of a sandbox's mounts, `mv` makes a new inode, and keeps the size and the time.
        """
        added = {
            (present.size, present.mtime_ns): path
            for path, wanted in self._wanted.items()
            if wanted is None and (present := self._present[path]) and present.kind == "file"
        }
        sources = {}
        for path, wanted in self._wanted.items():
            if wanted and (wanted.size, wanted.mtime_ns) in added and not self._is_kept(wanted):
                sources[path] = added.pop((wanted.size, wanted.mtime_ns))
        return sources

    def _leave_what_is_not_kept(self) -> None:
        lost = [
            path
            for path, wanted in self._wanted.items()
            if not (self._is_kept(wanted) or path in self._sources or self._differs_in_mode(path))
        ]
        for path in lost:
            self._leave(path, _NO_EARLIER_COPY)
        if lost and not self._authority.names_the_files:
            self._leave_successors_of(lost)
        at_risk = [
            path
            for path in self._wanted.keys() - self._moved_paths
            if not (self._is_kept(self._present[path]) or self._differs_in_mode(path))
        ]
        for path, present in self._transaction.look(at_risk, any_size=True).items():
            if not are_alike(present, self._present[path]):
                self._leave(path, _CHANGED_SINCE)
            elif not self._is_kept(present):
                self._leave(path, _NO_PRESENT_COPY)

    def _leave_successors_of(self, lost: Sequence[str]) -> None:
        """A large new file, or one such as `data.csv.gz`, may be all that is left of `data.csv`."""
        stems = set(map(_stem, lost))
        for path in [path for path, wanted in self._wanted.items() if wanted is None]:
            present = self._present[path]
            is_added_file = present and present.kind == "file" and path not in self._moved_paths
            if present and is_added_file and (present.size > MiB or _stem(path) in stems):
                self._leave(path, _MAY_BE_ALL_THAT_IS_LEFT)

    def _is_kept(self, version: FileVersion | None) -> bool:
        if version is None or version.kind != "file":
            return True
        return version.digest is not None and self._transaction.lease.hold(version.digest)

    def _differs_in_mode(self, path: str) -> bool:
        """And in nothing else."""
        wanted, present = self._wanted[path], self._present[path]
        return bool(wanted and present and are_alike(wanted, present._replace(mode=wanted.mode)))

    def _leave(self, path: str, result: Result) -> None:
        self._results[path] = result
        self._wanted.pop(path, None)
        if (source := self._sources.pop(path, "")) in self._wanted:
            self._leave(source, result)

    @contextlib.contextmanager
    def _attempt(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = f"It could not be changed: {error.strerror}."
            if error.errno in GONE:
                reason = "A folder above it has been removed, or replaced by a file or a symlink."
            self._leave(path, Result("conflict", reason))

    def _unlock_folder(self, path: str) -> None:
        """The run may have made it read-only."""
        present = self._present[path]
        if present and present.kind == "folder" and ~present.mode & stat.S_IRWXU:
            self._transaction.set_mode(path, present._replace(mode=present.mode | stat.S_IRWXU))

    def _clear(self, path: str) -> None:
        """Remove what must go. A file that is to be replaced stays, so it is never missing."""
        wanted, present = self._wanted.get(path), self._present[path]
        if present and present.kind == "folder":
            if wanted and wanted.kind != "folder":
                self._transaction.remove_folder(path)
            elif wanted is None:
                with contextlib.suppress(OSError):  # it may hold a file that is to move back
                    self._transaction.remove_folder(path)
        elif present and path not in self._moved_paths and (not wanted or wanted.kind == "folder"):
            self._transaction.remove(path)

    def _put_back(self, path: str) -> None:
        transaction, wanted = self._transaction, self._wanted.get(path)
        if wanted is None:
            return
        for folder in reversed(list(parents_of(path))):
            if self._present.get(folder, True) is None and self._authority.may_write(folder):
                transaction.make_folder(folder)
        if wanted.kind == "folder":
            transaction.make_folder(path)
        elif wanted.target is not None:
            transaction.link(path, wanted.target)
        elif self._differs_in_mode(path):
            transaction.set_mode(path, wanted)
        elif path in self._sources:
            transaction.move(self._sources[path], path)
            transaction.set_mode(path, wanted)
        elif wanted.digest:
            with transaction.lease.blobs.open(wanted.digest) as content:
                transaction.write(path, content, wanted.mode)

    def _finish_folder(self, path: str, wanted: FileVersion | None) -> None:
        """Its mode comes last, as that may forbid writing in it."""
        present = self._present[path]
        if wanted and wanted.kind == "folder":
            self._transaction.set_mode(path, wanted)
        elif wanted is None and present and present.kind == "folder":
            with contextlib.suppress(OSError):  # it is gone already, or holds files that stay
                self._transaction.clear_caches(path, self._folders_by_inode.get(present.inode))
                self._transaction.remove_folder(path)


def _stem(path: str) -> str:
    return os.path.basename(path).lstrip(".").partition(".")[0]
