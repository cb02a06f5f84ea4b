"""Checkpoints of a session's variables, and restores."""

from datetime import datetime

from pydantic import Field

from .base import Model, Page
from .changes import RevertedFile, RevertOutcome
from .runs import MissingVariable, Notice


class Checkpoint(Model):
    """A session's variables, as they were after one run."""

    checkpoint_id: str
    name: str | None
    automatic: bool
    """True if it may be removed to make room."""
    after_run_id: str | None
    """Null if no code had run."""
    variable_count: int
    """Imported modules count too."""
    size_bytes: int
    """What it holds. Whatever other checkpoints hold too is on the disk only once."""
    missing: list[MissingVariable]
    """At most 100."""
    created_at: datetime
    replaced: str | None = None
    """In the reply that made it: the checkpoint that had this name, and is now an automatic one."""


class CheckpointList(Page):
    """A page of checkpoints."""

    checkpoints: list[Checkpoint]


class Restore(Model):
    """What a restore or a fork brought back. Each list has at most 100 items."""

    checkpoint_id: str | None
    """Null if it went back to before a kernel's first run, which takes no checkpoint."""
    run_id: str
    """The restore's own entry in the record. Pass it as `before_run` to undo it."""
    after_run_id: str | None
    """The variables are now as they were after this run."""
    restored: list[str]
    restored_count: int
    missing: list[MissingVariable]
    undone: list[str]
    """The runs whose effect on the variables is gone."""
    undone_count: int
    can_undo: bool
    """False if the state that it replaced could not be saved first."""
    from_notebook: str | None = None
    """If set, `restored` are copies from this notebook's kernel, and other variables stay."""
    has_variables: bool = True
    """False if it restored only files, and left the variables as they were."""
    files: list[RevertedFile] = Field(default_factory=list)
    """With `files`: each that the runs had changed. Those that were left come first."""
    file_counts: dict[RevertOutcome, int] | None = None
    """With `files`: how many had each outcome, listed or not."""
    notices: list[Notice] = Field(default_factory=list)
