"""Which runs each state of a session descends from, given its restarts and restores. It is pure."""

from collections.abc import Iterable
from typing import NamedTuple


class Step(NamedTuple):
    """A run that started, as far as its lineage goes."""

    run_id: str
    is_fresh: bool = False
    """Whether it was its interpreter's first."""
    is_restore: bool = False
    """Whether it is a restore that took effect."""
    restored_to: str | None = None
    """The run after which the restored state was saved. None for that of a new interpreter."""

    @property
    def starts_afresh(self) -> bool:
        """Whether nothing of the runs before it is left."""
        return self.restored_to is None if self.is_restore else self.is_fresh


class Lineage:
    """A session's runs as a forest. A state is named by the run after which it held.

    None names the state of a new interpreter.
    """

    def __init__(self, steps: Iterable[Step]) -> None:
        """`steps` are in the order in which they ended, beginning with any that were inherited."""
        self._order: list[str] = []
        self._before: dict[str, str | None] = {}
        self._parents: dict[str, str | None] = {}
        for step in steps:
            before = None if step.is_fresh or not self._order else self._order[-1]
            parent = step.restored_to if step.is_restore else before
            self._before[step.run_id] = before
            # An edited notebook could name a later run, and so make a cycle.
            self._parents[step.run_id] = parent if parent in self._parents else None
            self._order.append(step.run_id)
        self._positions = {run_id: index for index, run_id in enumerate(self._order)}

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._positions

    def state_before(self, run_id: str) -> str | None:
        return self._before[run_id]

    def ancestry(self, state: str | None) -> list[str]:
        """The runs that lead from a new interpreter to this state, oldest first."""
        found: list[str] = []
        while state in self._parents and len(found) < len(self._order):
            found.append(state)
            state = self._parents[state]
        return found[::-1]

    def runs_after(self, state: str | None) -> list[str]:
        """The runs that went on from this state, until their interpreter ended or was restored."""
        found: list[str] = []
        for run_id in self._order[self._positions.get(state or "", len(self._order)) + 1 :]:
            if self._parents[run_id] != (found[-1] if found else state):
                break
            found.append(run_id)
        return found

    def left_out_by_restoring(self, state: str | None) -> list[str]:
        """The runs that would be undone, oldest first.

        They are those that led to the last run, and all since the state's first, apart from those
        that lead to the state.
        """
        kept = self.ancestry(state)
        present = self.ancestry(self._order[-1] if self._order else None)
        since = self._order[self._positions[kept[0]] :] if kept else []
        return sorted({*present, *since} - {*kept}, key=self._positions.__getitem__)
