"""A session's record as documents, verified, and replayed."""

from typing import Literal

from ..audit.export import Format, export
from ..record.ipynb import View
from .arguments import InSession
from .table import Call, Document, operation


class Download(InSession):
    download: bool = False
    """Ask a browser to save it."""


class Export(Download):
    view: View = "audit"
    """`audit` has everything. `clean` has the successful runs, and runs from top to bottom."""
    format: Literal["ipynb", "html", "py", "zip"] = "ipynb"
    """`zip` has the notebook, the audit lines, the logs and the attachments."""


@operation("GET /sessions/{session_id}/notebook", touches="contents", tool=False)
async def get_notebook(call: Call, arguments: Export) -> Document:
    """The session's notebook, signed, and current to the last acknowledged run."""
    return await _document(call, arguments.session_id, arguments.view, arguments.format)


@operation("GET /sessions/{session_id}/audit", touches="contents", tool=False)
async def get_audit(call: Call, arguments: Download) -> Document:
    """The session and its runs as JSON Lines, chained by hash and signed."""
    return await _document(call, arguments.session_id, "audit", "jsonl")


async def _document(call: Call, session_id: str, view: View, form: Format) -> Document:
    sessions = await call.service.sessions()
    record, host = sessions.row(session_id).record, sessions.host
    return Document(*export(host.store, host.workspace, record, view, form))
