"""A session's record as documents, verified, and replayed."""

from typing import Literal

from ..audit.export.formats import Format, export
from ..audit.verify.verifier import note_later_gaps, verify
from ..errors import NotFound
from ..models import Problem, Replay, Verification
from ..record.ipynb import View
from ..record.signing import SigningKey
from ..settings import ExecAgentSettings
from ..workers import FILES
from ..workspace.folder import Folder
from .arguments import InSession, Seconds
from .table import Call, Document, operation


class Download(InSession):
    download: bool = False
    """Ask a browser to save it."""


class Export(Download):
    view: View = "audit"
    """`audit` has everything. `clean` has the successful runs, and runs from top to bottom."""
    format: Literal["ipynb", "html", "py", "zip"] = "ipynb"
    """`zip` has the notebook, the audit lines, the logs and the attachments."""


class AwaitReplay(InSession):
    wait_secs: Seconds = 0
    """How long to wait for the replay to end."""


@operation("GET /sessions/{session_id}/notebook", touches="contents", tool=False)
async def get_notebook(call: Call, arguments: Export) -> Document:
    """The session's notebook, signed, and current to the last acknowledged run."""
    return await _document(call, arguments.session_id, arguments.view, arguments.format)


@operation("GET /sessions/{session_id}/audit", touches="contents", tool=False)
async def get_audit(call: Call, arguments: Download) -> Document:
    """The session and its runs as JSON Lines, chained by hash and signed."""
    return await _document(call, arguments.session_id, "audit", "jsonl")


@operation("GET /sessions/{session_id}/verification", touches="contents", tool=False)
async def verify_session(call: Call, arguments: InSession) -> Verification:
    """Check the session's notebook file, and its attachments, against this server's signature.
    A note names each log or output that the record has lost since."""
    managers = await call.service.managers()
    sessions, store, notebooks = managers.sessions, managers.store, managers.notebooks
    record = sessions.row(arguments.session_id).record

    def check() -> Verification:
        with Folder(call.service.paths.notebooks).open(record.notebook_name) as file:
            found = verify(
                file, {SigningKey(store.folder).public}, lambda _: [call.service.workspace]
            )
        note_later_gaps(found, store, record.session_id)
        return found

    await notebooks.flush(record.session_id)
    try:
        found = await FILES.run(check)
    except NotFound:
        sessions.row(record.session_id)  # raises if it is the session that is gone
        notebooks.changed(record.session_id)
        await notebooks.flush(record.session_id)
        found = await FILES.run(check)
        found.notes.append("The notebook file was missing. It was written again from the record.")
    sessions.row(record.session_id)  # a deletion may have taken the attachments meanwhile
    if found.session_id not in (None, record.session_id):
        found.verified = False
        found.problems.append(Problem(kind="edited", message="It is another session's notebook."))
    return found


@operation("POST /sessions/{session_id}/replay", action="execute", status=202, tool=False)
async def start_replay(call: Call, arguments: AwaitReplay) -> Replay:
    """Run the session's record again in a fresh kernel and a scratch copy of the workspace, and
    compare. If that is under way already, this joins it."""
    service = call.service
    service.check_enabled()
    managers = await service.managers()
    record = managers.sessions.row(arguments.session_id).record
    traits = ExecAgentSettings.class_trait_names(config=True)
    plan = {
        "project": str(service.paths.root),
        "workspace": str(service.paths.workspace),
        "settings": {name: getattr(service.settings, name) for name in traits},
        "secrets": [*map(str, service.confinement.secrets)],
    }
    notebook = export(managers.store, service.workspace, record, "audit", "ipynb").blocks
    live = service.replays.start(record.session_id, plan, notebook)
    return await live.wait(arguments.wait_secs)


@operation("GET /sessions/{session_id}/replay", touches="contents", tool=False)
async def get_replay(call: Call, arguments: AwaitReplay) -> Replay:
    """The progress, or the result, of the session's latest replay."""
    record = (await call.service.sessions()).row(arguments.session_id).record
    return await call.service.replays.of(record.session_id).wait(arguments.wait_secs)


@operation("DELETE /sessions/{session_id}/replay", action="execute", tool=False)
async def cancel_replay(call: Call, arguments: InSession) -> Replay:
    """Stop the session's replay. It answers once the replay's kernel is gone."""
    record = (await call.service.sessions()).row(arguments.session_id).record
    return await call.service.replays.of(record.session_id).cancel()


async def _document(call: Call, session_id: str, view: View, form: Format) -> Document:
    managers = await call.service.managers()
    record = managers.sessions.row(session_id).record
    return Document(*export(managers.store, call.service.workspace, record, view, form))
