"""Each export's type, name and signed bytes."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..record import ipynb, seals
from ..record.records import SessionRecord
from ..record.signing import SigningKey
from ..record.store import Store
from ..sandbox.folder import Folder
from .archive import archive
from .lines import audit_lines
from .page import page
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
    def blocks() -> Iterator[bytes]:
        key, session_id = SigningKey(store.folder), session.session_id
        runs = list(ipynb.session_runs(store, session_id))
        snapshot = Snapshot(store, session, runs, workspace.root)
        if form == "ipynb":
            yield from ipynb.document(key, session, view, snapshot.cells(view))
        elif form == "html":
            yield from seals.with_seal(key, session_id, page(snapshot, view), b"<!-- %s -->")
        elif form == "py":
            yield from seals.with_seal(key, session_id, script(snapshot, view))
        elif form == "zip":
            yield from archive(snapshot, view, key, workspace)
        else:
            yield from audit_lines(store, key, session, runs)

    stem = session.notebook_name.removesuffix(".ipynb") + "-clean" * (view == "clean")
    extension = EXTENSIONS.get(session.language, "txt") if form == "py" else form
    return Export(_MIMES[form], f"{stem}.{extension}", blocks())
