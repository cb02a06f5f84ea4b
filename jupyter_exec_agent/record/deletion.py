"""Deletes a session's rows, logs, notebook and attachments, atomically as readers see it.

A deletion takes effect when the store writes a marker file. From then on readers do not find the
session, and a server that crashes finishes the work at its next start. Everything here blocks.
"""

from collections.abc import Callable

from ..errors import ExecAgentError, StorageUnavailable
from ..workspace.folder import Folder
from ..workspace.layout import artifact_dir
from .notebooks import BEFORE_LOSS_LABEL
from .store import Store


def finish_deletion(store: Store, workspace: Folder, notebooks: Folder, session_id: str) -> None:
    """Remove what is left of a session that `Store.begin_deletion` has marked."""
    notebook_name = store.pending_deletions()[session_id]
    failures: list[str] = []
    steps: list[Callable[[], None]] = [
        lambda: store.delete_session(session_id),
        lambda: _remove_notebook(notebooks, notebook_name),
        lambda: workspace.remove(artifact_dir(session_id)),
    ]
    for remove in steps:
        try:
            remove()
        except (OSError, ExecAgentError) as error:  # still try the other steps
            failures.append(error.message if isinstance(error, ExecAgentError) else str(error))
    if failures:
        raise StorageUnavailable(
            f"Session {session_id} is deleted, but some of its files remain: {' '.join(failures)}",
            "The owner should check their permissions. The server tries again when it starts.",
        )
    store.end_deletion(session_id)


def _remove_notebook(notebooks: Folder, name: str) -> None:
    """Remove a notebook and our backups of it. A backup with a person's edits is kept."""
    notebooks.remove(name)
    stem = name.removesuffix(".ipynb")
    for backup in notebooks.root.glob(f"{stem}.{BEFORE_LOSS_LABEL}-*.ipynb"):
        notebooks.remove(backup.name)
