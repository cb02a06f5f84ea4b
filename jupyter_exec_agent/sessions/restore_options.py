"""What a caller may choose about a restore."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..models import ChangeRoot


@dataclass(frozen=True, kw_only=True)
class RestoreOptions:
    """Which state to bring back, and for whom. At most one of the first four is given."""

    checkpoint: str | None = None
    before_run: str | None = None
    after_run: str | None = None
    only_run: str | None = None
    variables: bool = True
    files: bool = False
    paths: Sequence[str] = ()
    root: ChangeRoot | None = None
    partial: bool = False
    by_person: bool = False
    user: str | None = None
    new_kernel_cause: str | None = None
    """Why the kernel is replaced, if that is what the restore is for."""

    @property
    def names_a_state(self) -> bool:
        return bool(self.checkpoint or self.before_run or self.after_run)
