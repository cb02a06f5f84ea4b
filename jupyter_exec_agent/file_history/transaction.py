"""The server's own changes to files, for a file tool or an undo. Everything here blocks."""

import contextlib
import io
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from typing import BinaryIO

from ..checkpoints.history import Lease
from ..record.file_changes import FileTables, FileVersion
from ..workspace.descriptors import FILE_FLAGS, FOLDER_FLAGS, open_parent, opened
from ..workspace.layout import CACHES, DISPOSABLE_CACHES, draft_name
from ..workspace.rewriting import rewrite
from .index import Authors, FileIndex


class Transaction:
    """Changes paths that the caller has claimed from the tracker, as one run.

    First `look` at the paths, which keeps their contents. Then change them inside `recording`.
    No method follows a symlink.
    """

    def __init__(
        self,
        run_id: str,
        session_id: str | None,
        *,
        index: FileIndex,
        tables: FileTables,
        lease: Lease,
        earlier_authors: Authors,
        is_in_a_rule: Callable[[str], bool],
    ) -> None:
        """Without a session, nothing is recorded. See `rewrite` for `is_in_a_rule`."""
        self.lease = lease
        self._run_id = run_id
        self._session_id = session_id
        self._index = index
        self._tables = tables
        self._earlier_authors = earlier_authors
        self._is_in_a_rule = is_in_a_rule

    def look(
        self, paths: Collection[str], *, any_size: bool = False
    ) -> dict[str, FileVersion | None]:
        return self._index.update_entries(
            paths, self._earlier_authors, self.lease, any_size=any_size
        )

    @contextlib.contextmanager
    def recording(self, paths: Collection[str]) -> Iterator[None]:
        """What happens to these paths is the run's, even if the block fails or the server dies."""
        authors = [(self._run_id, None)] if self._session_id else []
        if self._session_id:
            self._tables.save_area(self._run_id, self._session_id, paths)
        try:
            yield
        finally:
            self._index.update_entries(paths, lambda _: authors, self.lease, any_size=False)
            self._tables.remove_area(self._run_id)

    def write(self, path: str, content: BinaryIO | bytes, mode: int | None = None) -> None:
        source = io.BytesIO(content) if isinstance(content, bytes) else content
        with open_parent(path) as (folder, name):
            draft = draft_name(self._run_id)
            rewrite(folder, name, draft, source, mode, keep_inode=self._is_in_a_rule(path))

    def link(self, path: str, target: str) -> None:
        draft = draft_name(self._run_id)
        with open_parent(path) as (folder, name):
            os.symlink(target, draft, dir_fd=folder)
            try:
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError:
                os.unlink(draft, dir_fd=folder)
                raise

    def move(self, source: str, path: str) -> None:
        with open_parent(source) as (old_folder, old), open_parent(path) as (folder, name):
            os.rename(old, name, src_dir_fd=old_folder, dst_dir_fd=folder)

    def remove(self, path: str) -> None:
        with open_parent(path) as (folder, name):
            os.unlink(name, dir_fd=folder)

    def make_folder(self, path: str) -> None:
        with open_parent(path) as (folder, name), contextlib.suppress(FileExistsError):
            os.mkdir(name, dir_fd=folder)

    def remove_folder(self, path: str) -> None:
        """Only an empty one."""
        with open_parent(path) as (folder, name):
            os.rmdir(name, dir_fd=folder)

    def clear_caches(self, path: str, renamed_from: str | None) -> None:
        """Caches are not tracked, and would keep a folder from being removed."""
        with open_parent(f"{path}/") as (folder, _):
            for name in CACHES:
                with contextlib.suppress(OSError):  # most are not there
                    if renamed_from:
                        self.move(f"{path}/{name}", f"{renamed_from}/{name}")
                    elif name in DISPOSABLE_CACHES:
                        shutil.rmtree(name, dir_fd=folder)

    def set_mode(self, path: str, version: FileVersion) -> None:
        flags = FOLDER_FLAGS if version.kind == "folder" else FILE_FLAGS
        with open_parent(path) as (folder, name):
            try:
                with opened(name, flags, folder) as descriptor:
                    os.fchmod(descriptor, version.mode)
            except PermissionError as refusal:  # its present mode forbids opening it
                try:
                    os.chmod(name, version.mode, dir_fd=folder, follow_symlinks=False)
                except (NotImplementedError, ValueError):  # before glibc 2.32, or for a symlink
                    raise refusal from None


def remove_drafts(run_id: str, paths: Collection[str]) -> None:
    """After a crash: those that the run may have left beside these paths."""
    for folder in set(map(os.path.dirname, paths)):
        draft = os.path.join(folder, draft_name(run_id))
        with contextlib.suppress(OSError), open_parent(draft) as (descriptor, name):
            os.unlink(name, dir_fd=descriptor)
