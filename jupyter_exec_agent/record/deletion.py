"""Deletes a session's record, notebook and attachments as one step. It blocks.

The deletion takes effect when the store writes its marker. From then on readers do not find the
session, and a server that crashes finishes the work at its next start.
"""

from collections.abc import Callable

from ..errors import ExecAgentError, StorageUnavailable
from ..workspace.folder import Folder
from ..workspace.workspace import artifact_dir
from .notebooks import BEFORE_LOSS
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
        except (OSError, ExecAgentError) as error:  # one failure must not keep the rest on disk
            failures.append(error.message if isinstance(error, ExecAgentError) else str(error))
    if failures:
        raise StorageUnavailable(
            f"Session {session_id} is deleted, but some of its files remain: {' '.join(failures)}",
            "The owner should check their permissions. The server tries again when it starts.",
        )
    store.end_deletion(session_id)


def _remove_notebook(notebooks: Folder, name: str) -> None:
    """A copy that holds a person's edits is theirs, and stays."""
    notebooks.remove(name)
    for copy in notebooks.root.glob(f"{name.removesuffix('.ipynb')}.{BEFORE_LOSS}-*.ipynb"):
        notebooks.remove(copy.name)
