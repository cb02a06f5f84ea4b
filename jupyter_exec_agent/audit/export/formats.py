"""Each export's type, name and signed bytes."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...errors import NotFound, StorageUnavailable
from ...record import ipynb, seals
from ...record.records import RunRecord, SessionRecord
from ...record.signing import SigningKey
from ...record.store import Store
from ...workers import cancellable, check_cancelled
from ...workspace.folder import Folder
from .archive import archive
from .html import page
from .jsonl import audit_lines
from .script import EXTENSIONS, script
from .views import Snapshot

Format = Literal["ipynb", "html", "py", "zip", "jsonl"]
_MIMES = {
    "ipynb": "application/x-ipynb+json",
    "html": "text/html",
    "py": "text/plain",
    "zip": "application/zip",
    "jsonl": "application/x-ndjson",
}


class Export(NamedTuple):
    mime: str
    filename: str
    blocks: Iterator[bytes]
    """Reading them does the work, and blocks."""


def export(
    store: Store, workspace: Folder, session: SessionRecord, view: ipynb.View, form: Format
) -> Export:
    session_id = session.session_id

    def content() -> Iterator[bytes]:
        key = SigningKey(store.folder)
        snapshot = Snapshot(store, session, _all_runs(store, session_id), workspace.root)
        if form == "ipynb":
            return ipynb.document(key, session, view, snapshot.cells(view))
        if form == "html":
            return seals.with_seal(key, page(snapshot, view), snapshot.seal_facts, b"<!-- %s -->")
        if form == "py":
            return seals.with_seal(key, script(snapshot, view), snapshot.seal_facts)
        if form == "zip":
            return archive(snapshot, view, key, workspace)
        return audit_lines(snapshot, key)

    def blocks() -> Iterator[bytes]:
        # A deletion hides the session before it removes anything. So if the session is still
        # there after a block was made, no deletion has touched that block, nor the seal.
        for block in content():
            check_cancelled()
            if not store.has_session(session_id):
                raise _deleted(session_id)
            yield block

    stem = session.notebook_name.removesuffix(".ipynb") + "-clean" * (view == "clean")
    extension = EXTENSIONS.get(session.language, "txt") if form == "py" else form
    return Export(_MIMES[form], f"{stem}.{extension}", blocks())


def _all_runs(store: Store, session_id: str) -> list[RunRecord]:
    row = store.session(session_id)  # first, as runs may be added meanwhile
    runs = list(cancellable(ipynb.session_runs(store, session_id)))
    if row is None or not store.has_session(session_id):
        raise _deleted(session_id)
    if (found := len({record.run_id for record in runs})) < row.run_count:
        raise StorageUnavailable(
            f"The record of {session_id} is damaged: it has {found} of {row.run_count} runs.",
            "The owner should restore state_dir from a backup.",
        )
    return runs


def _deleted(session_id: str) -> NotFound:
    return NotFound(f"Session {session_id} was deleted during the export.", "List the sessions.")
