"""Changes to files, their diffs, and what an undo did with them."""

from typing import Literal

from .base import Model, Page

ChangeRoot = Literal["workspace", "project", "granted"]
ChangeKind = Literal["added", "modified", "deleted"]
OtherAuthor = Literal["agent", "human", "unknown"]
FileAction = Literal["edit", "write", "delete", "revert", "outputs"]
RevertOutcome = Literal["reverted", "conflict", "not_kept"]


class ChangedPath(Model):
    """A file or a symlink."""

    path: str
    """Relative to `root`. For `granted`, which is outside the project, it is absolute."""
    root: ChangeRoot


class Change(ChangedPath):
    """A file that was added, modified or deleted."""

    kind: ChangeKind
    not_kept: bool = False
    """True if there is no copy of its earlier content, as it was too large or found no room."""
    also_by: OtherAuthor | None = None
    """Who else may have made this change: another session's run or a file tool (`agent`), a person
    (`human`), or anyone (`unknown`)."""


class ChangeDiff(Change):
    """A change, with its diff."""

    run_id: str
    """The first run that changed the file."""
    diff: str | None
    """In the unified format, without the file's name. Null unless both sides are text and kept."""
    diff_truncated: bool = False
    lines_added: int = 0
    lines_removed: int = 0
    note: str | None = None
    """Why there is no diff, or what changed besides the lines."""
    before: str | None = None
    after: str | None = None
    """This and `before` are the whole texts, if `path` was given and there is a diff."""


class ChangeList(Page):
    """A page of changes."""

    changes: list[ChangeDiff]
    change_count: int
    """On all pages."""


class RevertedFile(ChangedPath):
    """What an undo did with one file."""

    outcome: RevertOutcome
    """With `conflict` and `not_kept`, the file was left as it is."""
    reason: str | None = None
    """Why it was left."""
    partly_reverted: bool = False
    """True for a notebook in which some cells were reverted all the same."""
