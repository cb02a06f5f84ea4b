"""The body of an error response."""

from typing import Literal

from pydantic import Field

from .base import Model
from .cells import NotebookCell


class UnsavedState(Model):
    """A state that cannot be restored or forked, and the saved one that comes nearest."""

    cause: str | None
    """Null if there was no pause in which to save it, or it has made room for others."""
    nearest_checkpoint_id: str | None = None
    nearest_after_run_id: str | None = None


class RefusalDetails(Model):
    """What a refusal's message says, for programs."""

    unsaved: UnsavedState | None = None
    allows_partial: bool = False
    """True if a restore or a fork failed only because a package's version has changed."""
    token: Literal["unknown", "expired", "revoked"] | None = None
    """What is wrong with an agent token."""
    cell: NotebookCell | None = None
    """With `cell_changed`: the cell as it is now."""


class Refusal(Model):
    """The body of an error response: why the call was not carried out."""

    code: str
    message: str
    hint: str
    """What to do next."""
    details: RefusalDetails | None = Field(None, exclude_if=lambda details: details is None)
    """Only in some refusals."""
