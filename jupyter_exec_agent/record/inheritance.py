"""Gives a fork its own copy of the runs that it descends from, so that its record stands alone."""

import contextlib
import shutil

from ..errors import NotFound, StorageUnavailable
from ..workers import cancellable
from .store import Store


def inherit_runs(store: Store, parent_id: str, state: str | None, fork_id: str) -> None:
    """Copy the parent's runs that lead to this state, with their logs and outputs. It blocks."""
    wanted = set(store.lineage(parent_id).ancestry(state))
    rows: list[tuple[object, ...]] = []
    for record in cancellable(store.runs_in_notebook_order(parent_id)):
        if record.run_id not in wanted:
            continue
        source = store.files_of(parent_id, record.run_id)
        try:
            with contextlib.suppress(FileNotFoundError):  # a run without output has no folder
                shutil.copytree(source, store.files_of(fork_id, record.run_id))
        except OSError as error:
            raise StorageUnavailable(
                f"The output of {record.run_id} could not be copied to the fork: {error}.",
                "The disk needs room.",
            ) from None
        changes = {"session_id": fork_id, "inherited_from": record.inherited_from or parent_id}
        copy = record.model_copy(update=changes).model_dump_json()
        rows.append((fork_id, len(rows) + 1, record.run_id, copy, store.code(record.run_id)))
    if not store.has_session(parent_id):
        raise NotFound(f"Session {parent_id} was deleted during the fork.", "List the sessions.")
    sql = (
        "INSERT INTO inherited_runs (session_id, position, id, record, code) VALUES (?, ?, ?, ?, ?)"
    )
    if rows:
        store.write_together(*((sql, row) for row in rows))
