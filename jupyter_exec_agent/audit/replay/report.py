"""Builds a replay's result, cell by cell."""

from collections.abc import Callable

from ...models import Replay, ReplayedCell
from ...models.audit import Outcome
from ...outputs.bounds import one_line
from ...record.cells import SHELL_MAGIC
from .recorded import RecordedCell

_MAX_LABELS = 10


class ReplayReport:
    """The outcomes of a replay's cells so far. Each change is passed to `on_progress`."""

    def __init__(self, total: int, on_progress: Callable[[Replay], None]) -> None:
        self._replay = Replay(total=total)
        self._on_progress = on_progress
        self._cells: dict[int, ReplayedCell] = {}
        self._skipped_a_started_run = False
        on_progress(self._replay)

    @property
    def has_environment(self) -> bool:
        return self._replay.isolation is not None

    def set_environment(self, isolation: str, differences: list[str]) -> None:
        self._replay.isolation = isolation
        self._replay.notes += differences

    def note(self, text: str) -> None:
        self._replay.notes.append(text)

    def outcome_of(self, cell: RecordedCell) -> Outcome:
        return self._cells[cell.number].outcome

    def set_outcome(self, cell: RecordedCell, outcome: Outcome, detail: str) -> None:
        """This replaces any earlier outcome of the cell."""
        if earlier := self._cells.get(cell.number):
            self._count(earlier.outcome, -1)
        self._count(outcome, 1)
        if outcome == "fails" and self._skipped_a_started_run:
            detail += "\nIt may rely on an earlier run that was skipped."
        needed_access = _needed_access(cell, outcome)
        if needed_access and outcome != "skipped":
            listed = one_line(", ".join(needed_access), 600)
            detail += f"\nIt ran with access that a replay does not grant: {listed}."
        description = cell.run.description if cell.run else None
        first_line = cell.source.removeprefix(SHELL_MAGIC).lstrip().partition("\n")[0]
        self._cells[cell.number] = ReplayedCell(
            cell=cell.number,
            run_id=cell.run.run_id if cell.run else "",
            description=one_line(description or first_line, 120),
            outcome=outcome,
            detail=detail,
            needed_access=needed_access,
        )
        self._replay.done = len(self._cells)
        self._on_progress(self._replay)

    def skip(self, cell: RecordedCell, reason: str, *, had_started: bool) -> None:
        """A run that had started may have left variables that later cells need."""
        self._skipped_a_started_run |= had_started
        self.set_outcome(cell, "skipped", reason)

    def forget_skips(self) -> None:
        """The interpreter has ended, so no later cell can rely on a run that was skipped in it."""
        self._skipped_a_started_run = False

    def add_extra_failure(self, cell: RecordedCell, detail: str) -> None:
        """A cell that records no run is counted only if it fails."""
        self._replay.total += 1
        self.set_outcome(cell, "fails", detail)

    def finish(self) -> Replay:
        replay = self._replay
        replay.status = "completed"
        replay.reproduced = not replay.differs and not replay.fails
        replay.cells = [self._cells[number] for number in sorted(self._cells)]
        if numbers := [str(cell.cell) for cell in replay.cells if cell.needed_access]:
            listed = one_line(", ".join(numbers))
            self.note(f"A replay grants nothing. These cells may have needed access: {listed}.")
        return replay

    def _count(self, outcome: Outcome, change: int) -> None:
        """`Replay` has a counter named after each outcome."""
        setattr(self._replay, outcome, getattr(self._replay, outcome) + change)


def _needed_access(cell: RecordedCell, outcome: Outcome) -> list[str]:
    """Only the use of a host is recorded. A package or a path shows its use by its absence."""
    if cell.run is None or outcome == "same":
        return []
    labels = (
        [f"host {host}" for host in cell.run.hosts] if outcome == "skipped" else cell.run.grants
    )
    return [one_line(label) for label in labels[:_MAX_LABELS]]
