"""The entry point for exports: gives a session in any format, as a stream of signed bytes."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...record.ipynb import View, encode_notebook
from ...record.records import SessionRecord
from ...record.seals import HTML_COMMENT, seal_text
from ...record.signing import SigningKey
from ...record.store import Store
from ...workers import check_cancelled
from ...workspace.folder import Folder
from .archive import render_zip
from .html import render_html
from .jsonl import render_audit_lines
from .script import render_script, script_extension
from .snapshot import Snapshot, deleted_during_export
from .views import view_cells

Format = Literal["ipynb", "html", "py", "zip", "jsonl"]
_MIME_TYPES = {
    "ipynb": "application/x-ipynb+json",
    "html": "text/html",
    "py": "text/plain",
    "zip": "application/zip",
    "jsonl": "application/x-ndjson",
}


class Export(NamedTuple):
    """An export that is ready to be streamed."""

    mime: str
    filename: str
    blocks: Iterator[bytes]
    """All the work is done as these are read, so read them off the event loop."""


def export(
    store: Store, workspace: Folder, session: SessionRecord, view: View, file_format: Format
) -> Export:
    def blocks() -> Iterator[bytes]:
        key = SigningKey(store.folder)
        snapshot = Snapshot(store, session, workspace.root)
        for block in _render(snapshot, view, file_format, key, workspace):
            check_cancelled()
            # A deletion hides the session before it removes anything. So if the session is still
            # there after a block was made, no deletion has affected that block or the seal.
            if not store.has_session(session.session_id):
                raise deleted_during_export(session.session_id)
            yield block

    return Export(_MIME_TYPES[file_format], _filename(session, view, file_format), blocks())


def _render(
    snapshot: Snapshot, view: View, file_format: Format, key: SigningKey, workspace: Folder
) -> Iterator[bytes]:
    if file_format == "ipynb":
        return encode_notebook(
            key, snapshot.session, view, view_cells(snapshot, view), snapshot.access
        )
    if file_format == "html":
        return seal_text(key, render_html(snapshot, view), snapshot.seal_fields, HTML_COMMENT)
    if file_format == "py":
        return seal_text(key, render_script(snapshot, view), snapshot.seal_fields)
    if file_format == "zip":
        return render_zip(snapshot, view, key, workspace)
    return render_audit_lines(snapshot, key)


def _filename(session: SessionRecord, view: View, file_format: Format) -> str:
    stem = session.notebook_name.removesuffix(".ipynb")
    if view == "clean":
        stem += "-clean"
    extension = script_extension(session.language) if file_format == "py" else file_format
    return f"{stem}.{extension}"
