"""Operations that export a session's record and verify its notebook."""

from typing import Literal

from ..audit.export.formats import Format, export
from ..audit.verify.verifier import note_later_gaps, verify
from ..errors import NotFound
from ..models import Problem, Verification
from ..record.ipynb import View
from ..record.signing import SigningKey
from ..workers import FILES
from ..workspace.folder import Folder
from .arguments import SessionArguments
from .table import Call, Document, operation


class RecordDownloadArguments(SessionArguments):
    """Arguments that name a session whose record is sent as a file."""

    download: bool = False
    """Ask a browser to save the file instead of showing it."""


class ExportArguments(RecordDownloadArguments):
    """Arguments of `get_notebook`."""

    view: View = "audit"
    """`audit` has everything. `clean` has the successful runs, and runs from top to bottom."""
    format: Literal["ipynb", "html", "py", "zip"] = "ipynb"
    """`zip` has the notebook, the audit lines, the logs and the attachments."""


@operation("GET /sessions/{session_id}/notebook", jupyter_resource="contents", tool=False)
async def get_notebook(call: Call, arguments: ExportArguments) -> Document:
    """The session's notebook, signed, with every run whose result has been returned."""
    return await _export(call, arguments.session_id, arguments.view, arguments.format)


@operation("GET /sessions/{session_id}/audit", jupyter_resource="contents", tool=False)
async def get_audit(call: Call, arguments: RecordDownloadArguments) -> Document:
    """The session and its runs as JSON Lines, chained by hash and signed."""
    return await _export(call, arguments.session_id, "audit", "jsonl")


@operation("GET /sessions/{session_id}/verification", jupyter_resource="contents", tool=False)
async def verify_session(call: Call, arguments: SessionArguments) -> Verification:
    """Check the session's notebook file, and its attachments, against this server's signature.
    `notes` names each log or output that the record has lost since the notebook was signed."""
    managers = await call.service.managers()
    sessions, store, notebooks = managers.sessions, managers.store, managers.notebooks
    record = sessions.row(arguments.session_id).record

    def check() -> Verification:
        with Folder(call.service.paths.notebooks).open(record.notebook_name) as file:
            trusted_keys = {SigningKey(store.folder).public}
            verification = verify(file, trusted_keys, lambda _: [call.service.workspace])
        note_later_gaps(verification, store, record.session_id)
        return verification

    await notebooks.flush(record.session_id)
    try:
        verification = await FILES.run(check)
    except NotFound:
        sessions.row(record.session_id)  # raises if the session itself was deleted
        notebooks.changed(record.session_id)
        await notebooks.flush(record.session_id)
        verification = await FILES.run(check)
        verification.notes.append(
            "The notebook file was missing. It was written again from the record."
        )
    sessions.row(record.session_id)  # raises if the session was deleted during the check
    if verification.session_id not in (None, record.session_id):
        verification.verified = False
        verification.problems.append(
            Problem(kind="edited", message="It is another session's notebook.")
        )
    return verification


async def _export(call: Call, session_id: str, view: View, file_format: Format) -> Document:
    managers = await call.service.managers()
    record = managers.sessions.row(session_id).record
    return Document(*export(managers.store, call.service.workspace, record, view, file_format))
