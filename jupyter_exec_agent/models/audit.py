"""The results of verifying and replaying a record."""

from typing import Literal

from pydantic import Field

from .base import Model
from .refusals import Refusal

ProblemKind = Literal[
    "unreadable",
    "unsigned",
    "bad_signature",
    "untrusted_key",
    "edited",
    "added",
    "removed",
    "reordered",
    "attachment_changed",
    "incomplete",
]
Outcome = Literal["same", "differs", "fails", "skipped"]


class Problem(Model):
    """One reason why an export did not verify."""

    kind: ProblemKind
    message: str
    """What is wrong and where, for a person to read."""
    cell: int | None = None
    """The cell's number in the notebook, counting from 1."""
    run_id: str | None = None


class Verification(Model):
    """The result of checking an export against its signature."""

    verified: bool = False
    problems: list[Problem] = Field(default_factory=list)
    """The first change to the cells, and at most 20 other problems."""
    notes: list[str] = Field(default_factory=list)
    """What was not checked."""
    session_id: str | None = None
    key: str | None = None
    """The public key that signed the export, in the form that `verify --key` takes."""
    signed_at: str | None = None
    runs: int = 0
    attachments_checked: int = 0
    attachments_missing: int = 0
    """Attachments that were not found. `notes` names them. They do not fail the verification."""


class ReplayedCell(Model):
    """How one run compared with its record when it was run again."""

    cell: int
    """The cell's number in the notebook, counting from 1."""
    run_id: str
    description: str
    outcome: Outcome
    detail: str = ""
    """A short diff, the error, or why it was skipped."""
    needed_access: list[str] = Field(default_factory=list)
    """The hosts that it reached, or if it was not reproduced, the grants that it ran with."""


class Replay(Model):
    """The progress or the result of running a session's record again."""

    status: Literal["running", "completed", "failed", "cancelled"] = "running"
    """`completed`: every run has an outcome. `failed`: the replay stopped early; see `error`."""
    reproduced: bool = False
    """True once the replay has completed and no run differs or fails."""
    edited: bool = False
    """Whether the notebook was changed after it was signed."""
    total: int = 0
    done: int = 0
    same: int = 0
    differs: int = 0
    fails: int = 0
    skipped: int = 0
    cells: list[ReplayedCell] = Field(default_factory=list)
    """In notebook order. If not all fit in the reply, those with outcome `same` are cut first."""
    cells_omitted: int = 0
    isolation: str | None = None
    notes: list[str] = Field(default_factory=list)
    """How the replay's environment differs from the recorded one."""
    error: Refusal | None = None
