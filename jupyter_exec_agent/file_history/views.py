"""Describes recorded changes for the API. It blocks."""

from collections.abc import Sequence

from ..checkpoints.blobs import BlobStore
from ..models import Change, ChangeDiff
from ..outputs.bounds import one_line
from ..outputs.encodings import open_text
from ..outputs.stored_outputs import notebook_as_text
from ..record.file_changes import FileTables, FileVersion
from ..settings import KiB, MiB, Paths
from .area import name_of
from .diffs import diff_of
from .net_changes import NetChange, net_changes

MAX_LISTED_CHANGES = 20
"""In a run's record and reply."""
MAX_DIFF_CHARS = 4 * KiB
_MAX_DIFF_CHARS_OF_ONE_FILE = 64 * KiB
_MAX_TEXT_BYTES = 2 * MiB
_MAX_NOTEBOOK_BYTES = 32 * MiB


class _NoDiff(Exception):
    """The message says why."""


class ChangeViews:
    """Turns the store's rows into the API's models."""

    def __init__(self, tables: FileTables, blobs: BlobStore, paths: Paths) -> None:
        self._tables = tables
        self._blobs = blobs
        self._paths = paths

    def changed_files(self, run_ids: Sequence[str]) -> list[NetChange]:
        return [net for net in net_changes(self._tables.changes(run_ids)) if net.kind]

    def summary(self, run_id: str) -> tuple[list[Change], int]:
        """A run's first few changes, and how many it has. The person's files come first."""
        changed = self.changed_files([run_id])
        workspace = f"{self._paths.workspace}/"
        changed.sort(key=lambda net: net.path.startswith(workspace))
        return [self.change(net) for net in changed[:MAX_LISTED_CHANGES]], len(changed)

    def change(self, net: NetChange) -> Change:
        assert net.kind is not None
        before, after = net.before, net.after
        only_mode_changed = bool(before and after and before.is_same_file(after))
        return Change(
            **name_of(net.path, self._paths).model_dump(),
            kind=net.kind,
            not_kept=not self._is_kept(before) and not only_mode_changed,
            also_by=net.also_by or ("unknown" if net.has_gap else None),
        )

    def with_diff(self, net: NetChange, *, is_whole: bool) -> ChangeDiff:
        change = ChangeDiff(**self.change(net).model_dump(), run_id=net.run_id, diff=None)
        old, new = net.before, net.after
        notes = []
        if old and new and old.kind == new.kind and old.mode != new.mode:
            notes.append(f"Its mode went from {old.mode:o} to {new.mode:o}.")
        try:
            before, after = self._text(old, net.path), self._text(new, net.path)
        except _NoDiff as reason:
            notes.append(str(reason))
        else:
            max_chars = _MAX_DIFF_CHARS_OF_ONE_FILE if is_whole else MAX_DIFF_CHARS
            diff = diff_of(before, after, max_chars)
            change.diff, change.diff_truncated, change.lines_added, change.lines_removed = diff[:4]
            if not diff.is_exact:
                notes.append("There was too much to compare, so some unchanged lines are counted.")
            if is_whole:
                change.before, change.after = before, after
            if before == after and old and new and old.digest != new.digest:
                notes.append("Only its layout, its line ends or its encoding changed.")
        change.note = " ".join(notes) or None
        return change

    def _is_kept(self, version: FileVersion | None) -> bool:
        if version is None or version.kind != "file":
            return True
        return version.digest is not None and self._blobs.has(version.digest)

    def _text(self, version: FileVersion | None, path: str) -> str:
        if version is None or version.kind == "folder":
            return ""
        if version.target is not None:
            return f"symlink to {one_line(version.target, 1000)}\n"
        is_notebook = path.endswith(".ipynb")
        if version.size > (_MAX_NOTEBOOK_BYTES if is_notebook else _MAX_TEXT_BYTES):
            raise _NoDiff(f"It is too large for a diff: {version.size:,} bytes.")
        if version.digest is None or not self._blobs.is_intact(version.digest):
            raise _NoDiff("One of its two versions was not kept.")
        with self._blobs.open(version.digest) as file:
            cells = notebook_as_text(file.read()) if is_notebook else None
            if cells and len(cells) <= _MAX_TEXT_BYTES:
                return cells
            file.seek(0)
            if version.size > _MAX_TEXT_BYTES:
                raise _NoDiff(f"It is too large for a diff: {version.size:,} bytes.")
            if text := open_text(file, path):
                return text.read()
        raise _NoDiff(f"It is not text: {version.size:,} bytes.")
