"""Reads a session's runs once for an export, so that all parts of the export agree."""

from pathlib import Path

from ...errors import NotFound, StorageUnavailable
from ...record.access import AccessTable
from ...record.cells import Node
from ...record.integrity import Gap, StoredRun, load_run
from ...record.records import RunRecord, SessionRecord
from ...record.store import Store
from ...workers import cancellable, check_cancelled


class Snapshot:
    """A session's runs at one moment, as copies from the store, and the gaps met in their files."""

    def __init__(self, store: Store, session: SessionRecord, workspace_dir: Path) -> None:
        self.store = store
        self.session = session
        self.workspace_dir = workspace_dir
        self.access = AccessTable(store).events(session.session_id)
        self.runs = _read_all_runs(store, session.session_id)
        self.gaps: dict[tuple[str, Gap], None] = {}
        """An ordered set of each gap that `load` has found so far, with its run's id."""

    @property
    def is_python(self) -> bool:
        """Whether the session's kernel is IPython, as it is for a shell session too."""
        return self.session.language in ("python", "shell")

    def load(self, record: RunRecord) -> StoredRun:
        """Read a run's files, and remember their gaps."""
        check_cancelled()
        run = load_run(self.store, record)
        for gap in run.gaps:
            self.gaps[record.run_id, gap] = None
        return run

    def seal_fields(self) -> Node:
        """The session's id and the gaps, for a format whose seal is the only place for them."""
        fields: Node = {"session_id": self.session.session_id}
        if self.gaps:
            fields["gaps"] = [{"run_id": run_id, **gap._asdict()} for run_id, gap in self.gaps]
        return fields


def deleted_during_export(session_id: str) -> NotFound:
    return NotFound(f"Session {session_id} was deleted during the export.", "List the sessions.")


def _read_all_runs(store: Store, session_id: str) -> list[RunRecord]:
    # The count is read before the runs, so that a run that is added meanwhile does not look lost.
    row = store.session(session_id)
    runs = list(cancellable(store.runs_in_notebook_order(session_id)))
    if row is None or not store.has_session(session_id):
        raise deleted_during_export(session_id)
    run_count = len({record.run_id for record in runs if not record.inherited_from})
    if run_count < row.run_count:
        raise StorageUnavailable(
            f"The record of {session_id} is damaged: it has {run_count} of {row.run_count} runs.",
            "The owner should restore state_dir from a backup.",
        )
    return runs
