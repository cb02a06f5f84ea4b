"""What verifying and replaying a record find."""

from typing import Literal

from pydantic import Field

from .base import Model, Refusal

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
    kind: ProblemKind
    message: str
    """A sentence for people, which names the place."""
    cell: int | None = None
    """The cell's number in the notebook, from 1."""
    run_id: str | None = None


class Verification(Model):
    verified: bool = False
    problems: list[Problem] = Field(default_factory=list)
    """The first change to the cells, and at most 20 other problems."""
    notes: list[str] = Field(default_factory=list)
    """What was not checked."""
    session_id: str | None = None
    key: str | None = None
    """The public key that signed it, as `verify --key` takes it."""
    signed_at: str | None = None
    runs: int = 0
    attachments_checked: int = 0
    attachments_missing: int = 0
    """Those that were not found. They do not fail the verification, and `notes` names them."""


class ReplayedCell(Model):
    cell: int
    """The cell's number in the notebook, from 1."""
    run_id: str
    description: str
    outcome: Outcome
    detail: str = ""
    """A short diff, the error, or why it was skipped."""


class Replay(Model):
    status: Literal["running", "completed", "failed", "cancelled"] = "running"
    """`completed`: every run has an outcome. `failed`: the replay broke off, with `error`."""
    reproduced: bool = False
    """True once it has completed and no run differs or fails."""
    edited: bool = False
    """Whether the notebook was changed after it was signed."""
    total: int = 0
    done: int = 0
    same: int = 0
    differs: int = 0
    fails: int = 0
    skipped: int = 0
    cells: list[ReplayedCell] = Field(default_factory=list)
    """In order. A reply holds as many as fit, and leaves out those that are the same first."""
    cells_omitted: int = 0
    isolation: str | None = None
    notes: list[str] = Field(default_factory=list)
    """How the replay's environment differs from the recorded one."""
    error: Refusal | None = None
