"""Finds the checkpoint that a caller means, or says what there is in its place."""

from typing import Any

from ..errors import NotFound, SessionBusy
from ..models import UnsavedState
from ..outputs.bounds import one_line
from ..record.checkpoints import CheckpointRecord, CheckpointTable
from ..record.lineage import Lineage
from ..record.run_order import last_kernel_run, seq_of
from ..record.store import Store
from .wording import short_list


class CheckpointChooser:
    """Chooses among one session's checkpoints. None stands for the state of a new kernel."""

    def __init__(self, store: Store, session_id: str, why_not_automatic: str | None) -> None:
        self._store = store
        self._table = CheckpointTable(store)
        self._session_id = session_id
        self._why_not_automatic = why_not_automatic

    def by_name(self, id_or_name: str) -> CheckpointRecord:
        if record := self._table.find(self._session_id, id_or_name):
            return record
        raise NotFound(
            f"Session {self._session_id} has no checkpoint {id_or_name!r}.", self._alternatives()
        )

    def of_lost_kernel(self, live_first_run_id: str | None) -> CheckpointRecord:
        if record := self._table.last_of_lost_kernel(self._session_id, live_first_run_id):
            return record
        raise NotFound(
            f"Session {self._session_id} has no saved variables from a kernel that has ended. "
            f"{self._why_not_automatic or ''}".rstrip(),
            self._alternatives(),
            self._details(None),
        )

    def before_run(self, run_id: str) -> CheckpointRecord | None:
        if self._is_file_run(run_id):
            return self._at_file_run(run_id)
        lineage = self._lineage_with(run_id)
        return self._of_state(lineage, lineage.state_before(run_id), f"before {run_id}")

    def after_run(self, run_id: str) -> CheckpointRecord | None:
        if self._is_file_run(run_id):
            return self._at_file_run(run_id)
        return self._of_state(self._lineage_with(run_id), run_id, f"after {run_id}")

    def _is_file_run(self, run_id: str) -> bool:
        run = self._store.run(run_id)
        return bool(run and run.file_action and run.session_id == self._session_id)

    def _at_file_run(self, run_id: str) -> CheckpointRecord | None:
        """It left the variables as the last run of a kernel had."""
        seq = seq_of(self._store, self._session_id, run_id) or 0
        state = last_kernel_run(self._store, self._session_id, seq)
        return self._of_state(self._store.lineage(self._session_id), state, f"at {run_id}")

    def _lineage_with(self, run_id: str) -> Lineage:
        lineage = self._store.lineage(self._session_id)
        if run_id in lineage:
            return lineage
        run = self._store.run(run_id)
        if run is None or run.session_id != self._session_id:
            hint = (
                f"It is a run of {run.session_id}: fork that."
                if run
                else "List the session's runs."
            )
            raise NotFound(f"Session {self._session_id} has no run {run_id!r}.", hint)
        if not run.is_finished:
            raise SessionBusy(f"{run_id} has not ended.", "Wait for it, or cancel it.")
        raise NotFound(f"{run_id} never started, and so changed nothing.", "Name another run.")

    def _of_state(self, lineage: Lineage, state: str | None, when: str) -> CheckpointRecord | None:
        if state is None:
            return None
        if record := self._table.after_run(self._session_id, state):
            return record
        why = self._why_not_automatic or "It was not idle long enough, or has made room for others."
        message = f"The state {when} was not saved. {why}"
        saved = self._table.saved_states(self._session_id)
        since: list[str] = []
        for run_id in reversed(lineage.ancestry(state)):
            if run_id in saved and (nearest := self._table.after_run(self._session_id, run_id)):
                raise NotFound(
                    f"{message} The nearest checkpoint is {nearest.checkpoint_id}, after {run_id}. "
                    f"The runs since: {short_list(since)}.",
                    f'Pass checkpoint="{nearest.checkpoint_id}", and then run their code again.',
                    self._details(nearest),
                )
            since.insert(0, run_id)
        raise NotFound(
            f"{message} No earlier one was either. These runs led to it: {short_list(since)}.",
            "Run their code again. execution_run_list has it, with with_code.",
            self._details(None),
        )

    def _details(self, nearest: CheckpointRecord | None) -> dict[str, Any]:
        unsaved = UnsavedState(
            cause=self._why_not_automatic,
            nearest_checkpoint_id=nearest.checkpoint_id if nearest else None,
            nearest_after_run_id=nearest.after_run_id if nearest else None,
        )
        return {"unsaved": unsaved.model_dump()}

    def _alternatives(self) -> str:
        names = [one_line(name, 80) for name in self._table.names(self._session_id)]
        if names:
            return f"Its named checkpoints: {short_list(names)}."
        if self._table.page(self._session_id):
            return "It has no named ones. To restore or fork, pass a run's id as before_run."
        return "It has no checkpoints at all, so run the code again."
