"""A session's record as documents."""

from typing import Literal

from ..record import notebooks
from .arguments import InSession
from .table import Call, Document, operation


class Export(InSession):
    view: Literal["audit"] = "audit"
    format: Literal["ipynb"] = "ipynb"
    download: bool = False
    """Ask a browser to save it."""


@operation("GET /sessions/{session_id}/notebook", touches="contents", tool=False)
async def get_notebook(call: Call, arguments: Export) -> Document:
    """The session's notebook, current to the last acknowledged run."""
    sessions = await call.service.sessions()
    record = sessions.row(arguments.session_id).record
    return Document(
        "application/x-ipynb+json",
        record.notebook_name,
        notebooks.document(sessions.host.store, record),
    )
