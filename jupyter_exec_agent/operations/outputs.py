"""What runs have put out: logs, rich outputs, attachments and summaries."""

from collections.abc import Iterator
from typing import Literal
from urllib.parse import quote

from .. import models, workers
from ..errors import NotFound
from ..outputs import lines
from ..outputs.html import markdown_to_html
from ..record import cells
from ..record.integrity import StoredRun, load_run
from ..runs.output.attachments import linked_path
from ..workspace.workspace import artifact_dir
from .arguments import Arguments, InSession, Lines, Name, Paged, Regex
from .table import Call, operation

# An attachment's cursor is its run's number, and then its own among the run's.
_A_RUN = 10**6


class OfRun(Arguments):
    run_id: Name


class Log(Lines, OfRun):
    stream: models.Stream = "stdout"
    pattern: Regex | None = None
    """Return only the lines that match this regular expression, numbered."""


class Sections(Paged, InSession):
    pass


class Artifacts(Paged, InSession):
    run_id: Name | None = None


@operation("GET /runs/{run_id}/log", cancellable=True)
async def execution_read_log(call: Call, arguments: Log) -> models.LogPage:
    """Page or search a run's full output."""
    managers = await call.service.managers()
    record, _ = managers.sessions.find_run(arguments.run_id)
    start, end, limit = (
        arguments.start_line,
        arguments.end_line,
        max(1024, call.service.settings.max_output_bytes),
    )

    def read() -> models.LogPage:
        log = load_run(managers.store, record).whole_log(arguments.stream)
        if arguments.pattern:
            return lines.page_of_matches(
                log.blocks(), lines.Pattern(arguments.pattern), start, end, limit, log.lines
            )
        return lines.page(log.blocks(), start, end, arguments.offset, limit)

    return await (workers.SEARCH if arguments.pattern else workers.FILES).run(read)


@operation("GET /runs/{run_id}/outputs", tool=False)
async def get_outputs(call: Call, arguments: OfRun) -> models.RunOutputs:
    """A run's code and outputs, as a notebook has them. For front ends: images are embedded."""
    managers = await call.service.managers()
    record, store = managers.sessions.find_run(arguments.run_id)[0], managers.store

    def read() -> models.RunOutputs:
        run = load_run(store, record)
        return models.RunOutputs(
            code=store.code(record.run_id),
            outputs=cells.run_outputs(run),
            attachments=run.record.attachments,
            summary_html=_html(call, run, "task") if "task" in run.summaries else None,
        )

    return await workers.FILES.run(read)


@operation("GET /sessions/{session_id}/summary", tool=False)
async def get_summary(call: Call, arguments: Sections) -> models.SessionSummary:
    """The session's summary card: a section for each run that wrote one, in run order."""
    managers = await call.service.managers()
    session_id = managers.sessions.row(arguments.session_id).record.session_id
    found = managers.store.runs_with_sections(
        session_id, int(arguments.cursor or 0), arguments.limit + 1
    )
    page, cursor = arguments.page(found)
    sections = await workers.FILES.run(
        lambda: [
            models.SummarySection(
                run_id=run.run_id,
                description=run.description,
                html=_html(call, load_run(managers.store, run), "session"),
            )
            for run in page
        ]
    )
    return models.SessionSummary(sections=sections, next_cursor=cursor)


@operation("GET /sessions/{session_id}/artifacts")
async def execution_artifact_list(call: Call, arguments: Artifacts) -> models.ArtifactList:
    """List a session's attachments, newest first, each with a one-line summary."""
    managers = await call.service.managers()
    session_id = managers.sessions.row(arguments.session_id).record.session_id
    if arguments.run_id:
        runs = [(0, managers.sessions.find_run(arguments.run_id)[0])]
        if runs[0][1].session_id != session_id:
            raise NotFound(
                f"Run {arguments.run_id} is not in this session.", "List the session's runs."
            )
    else:
        before = arguments.before // _A_RUN + 1
        runs = managers.store.runs(
            before, arguments.limit + 2, session_id=session_id, with_attachments=True
        )

    def numbered() -> Iterator[tuple[int, models.Attachment]]:
        for seq, record in runs:
            yield from reversed(list(enumerate(record.attachments, start=seq * _A_RUN)))

    page, cursor = arguments.page(pair for pair in numbered() if pair[0] < arguments.before)
    return models.ArtifactList(artifacts=page, next_cursor=cursor)


def _html(call: Call, run: StoredRun, kind: Literal["task", "session"]) -> str:
    record = run.record

    def locate(url: str, is_image: bool) -> str | None:
        path = linked_path(
            call.service.workspace, artifact_dir(record.session_id, record.run_id), url
        )
        return path and f"{call.api_url}/files/{quote(path)}"

    return markdown_to_html(run.summary_markdown(kind), locate)
