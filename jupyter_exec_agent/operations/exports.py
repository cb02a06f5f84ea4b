"""Operations that export a session's record, verify its notebook and make its report."""

from typing import Annotated, Literal

from pydantic import Field

from ..audit.export.formats import Format, export
from ..audit.verify.verifier import note_later_gaps, verify
from ..errors import NotFound
from ..models import FileEntry, FileList, Problem, Report, Verification
from ..record.ipynb import View
from ..record.signing import SigningKey
from ..reports.report import make_report
from ..reports.storage import written_reports
from ..workers import FILES, SEARCH
from ..workspace.folder import Folder
from .arguments import Description, Path, SessionArguments
from .paging import PageArguments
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


class ReportArguments(SessionArguments):
    """Arguments of `execution_report`."""

    title: Description | None = None
    markdown: Annotated[str, Field(min_length=0)] | None = None
    """`![caption](path)` embeds an image, a CSV or Parquet table, or an Altair chart, by its
    workspace path. `$…$` and `$$…$$` are LaTeX. Default: the session's summaries and figures."""
    path: Path | None = None
    """Default: reports/<title>.html."""


class ListReportsArguments(PageArguments, SessionArguments):
    """Arguments of `list_reports`."""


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


@operation(
    "POST /sessions/{session_id}/report",
    action="write",
    jupyter_resource="contents",
    destructive=True,
    cancellable=True,
)
async def execution_report(call: Call, arguments: ReportArguments) -> Report:
    """Write the findings for a person to read or print: one self-contained HTML page in the
    workspace, without code."""
    call.service.check_enabled()
    managers = await call.service.managers()
    session = managers.sessions.row(arguments.session_id).record
    report = await FILES.run(
        make_report,
        managers.store,
        call.service.workspace,
        session,
        arguments.title,
        arguments.markdown,
        arguments.path,
    )
    call.service.note_write(call.service.paths.workspace / report.path, "agent")
    return report


@operation("GET /sessions/{session_id}/reports", jupyter_resource="contents", tool=False)
async def list_reports(call: Call, arguments: ListReportsArguments) -> FileList:
    """The reports in the workspace that were written in Markdown for a session, newest first."""
    sessions = await call.service.sessions()
    session_id = sessions.row(arguments.session_id).record.session_id
    found = await SEARCH.run(written_reports, call.service.workspace, session_id)
    page, cursor = arguments.page_by_position(found)
    files = [FileEntry(path=path, size_bytes=size) for path, size in page]
    return FileList(files=files, next_cursor=cursor)


async def _export(call: Call, session_id: str, view: View, file_format: Format) -> Document:
    managers = await call.service.managers()
    record = managers.sessions.row(session_id).record
    return Document(*export(managers.store, call.service.workspace, record, view, file_format))
