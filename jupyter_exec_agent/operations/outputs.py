"""Operations that read runs' logs, rich outputs, attachments and summaries."""

import json
from collections.abc import Iterator
from typing import Literal
from urllib.parse import quote

from .. import models, workers
from ..errors import NotFound
from ..outputs import lines
from ..outputs.html import markdown_to_html
from ..outputs.views import view_of
from ..record import cells
from ..record.integrity import StoredRun, load_run
from ..runs.output.links import linked_path
from ..runs.output.summaries import earlier_files_of
from ..workspace.layout import artifact_dir
from .arguments import MIN_REPLY_BYTES, Arguments, LineRangeArguments, Name, Regex, SessionArguments
from .paging import PageArguments
from .table import Call, operation

# An attachment's paging key is its run's sequence number times this, plus its index in the run.
_KEYS_PER_RUN = 10**6


class RunIdArguments(Arguments):
    """Arguments that name a run."""

    run_id: Name


class ReadLogArguments(LineRangeArguments, RunIdArguments):
    """Arguments of `execution_read_log`."""

    stream: models.Stream = "stdout"
    pattern: Regex | None = None
    """Return only the lines that match this regular expression, numbered."""
    from_end: bool = False
    """If the lines do not all fit, return the last of them. Not with `pattern` or `offset`."""


class SummaryArguments(PageArguments, SessionArguments):
    """Arguments of `get_summary`."""


class ListArtifactsArguments(PageArguments, SessionArguments):
    """Arguments of `execution_artifact_list`."""

    run_id: Name | None = None


@operation("GET /runs/{run_id}/log", cancellable=True)
async def execution_read_log(call: Call, arguments: ReadLogArguments) -> models.LogPage:
    """Page or search a run's full output."""
    managers = await call.service.managers()
    record, _ = managers.sessions.find_run(arguments.run_id)
    start, end = arguments.start_line, arguments.end_line
    limit = max(MIN_REPLY_BYTES, call.service.settings.max_output_bytes)

    def read() -> models.LogPage:
        run = load_run(managers.store, record)
        log = run.whole_log(arguments.stream)
        if arguments.pattern:
            page = lines.page_of_matches(
                log.blocks(), lines.Pattern(arguments.pattern), start, end, limit, log.lines
            )
        elif arguments.from_end:
            page = lines.last_page(log.blocks, start, end, limit)
        else:
            page = lines.page(log.blocks(), start, end, arguments.offset, limit)
        if not page.text and (arguments.pattern or not log.size):
            page.hint = _where_else(run, arguments.stream, log.lines)
        return page

    pool = workers.SEARCH if arguments.pattern else workers.FILES
    return await pool.run(read)


def _where_else(run: StoredRun, stream: models.Stream, line_count: int) -> str | None:
    """For a stream that has nothing to show: what else the run has."""
    other: models.Stream = "stderr" if stream == "stdout" else "stdout"
    searched = f"Nothing matches in the {line_count:,} line(s) of {stream}"
    nothing = searched if line_count else f"{stream} is empty"
    if count := run.log(other).lines:
        return f'{nothing}. {other} has {count:,} line(s): pass stream="{other}".'
    if run.record.error:
        return f"{nothing}. The run's error is not in a log: execution_job_result has it."
    return None


@operation("GET /runs/{run_id}/outputs", tool=False)
async def get_outputs(call: Call, arguments: RunIdArguments) -> models.RunOutputs:
    """A run's code and outputs, as a notebook has them. For front ends: images are embedded."""
    managers = await call.service.managers()
    record, _ = managers.sessions.find_run(arguments.run_id)

    def read() -> models.RunOutputs:
        run = load_run(managers.store, record)
        outputs = cells.outputs_with_attachments(run)
        views = (view_of(index, *output) for index, output in enumerate(outputs))
        restore = record.restore if record.restore and record.restore.is_done else None
        return models.RunOutputs(
            restored=models.RestoredState(**restore.model_dump()) if restore else None,
            code=managers.store.code(record.run_id),
            outputs=[node for node, _ in outputs],
            views=[view for view in views if view],
            attachments=run.record.attachments,
            summary_html=_summary_html(call, run, "task") if "task" in run.summaries else None,
        )

    return await workers.FILES.run(read)


@operation("GET /sessions/{session_id}/summary", tool=False)
async def get_summary(call: Call, arguments: SummaryArguments) -> models.SessionSummary:
    """The session's summary card: a section for each run that wrote one, in run order."""
    managers = await call.service.managers()
    session_id = managers.sessions.row(arguments.session_id).record.session_id
    runs = managers.store.runs_with_sections(session_id, arguments.after, arguments.fetch_count)
    page, cursor = arguments.page(runs)
    sections = await workers.FILES.run(
        lambda: [
            models.SummarySection(
                run_id=run.run_id,
                description=run.description,
                html=_summary_html(call, load_run(managers.store, run), "session"),
            )
            for run in page
        ]
    )
    return models.SessionSummary(sections=sections, next_cursor=cursor)


@operation("GET /sessions/{session_id}/artifacts")
async def execution_artifact_list(
    call: Call, arguments: ListArtifactsArguments
) -> models.ArtifactList:
    """List a session's attachments, newest first, each with a one-line summary."""
    managers = await call.service.managers()
    session_id = managers.sessions.row(arguments.session_id).record.session_id
    if arguments.run_id:
        record, _ = managers.sessions.find_run(arguments.run_id)
        if record.session_id != session_id:
            raise NotFound(
                f"Run {arguments.run_id} is not in this session.", "List the session's runs."
            )
        runs = [(0, record)]
    else:
        # Start at the cursor's own run. It may have no attachments left, so fetch one run more.
        before = arguments.before // _KEYS_PER_RUN + 1
        runs = managers.store.runs(
            before, arguments.fetch_count + 1, session_id=session_id, with_attachments=True
        )

    def keyed_attachments() -> Iterator[tuple[int, models.Attachment]]:
        for seq, record in runs:
            yield from reversed(list(enumerate(record.attachments, start=seq * _KEYS_PER_RUN)))

    page, cursor = arguments.page(
        (key, attachment) for key, attachment in keyed_attachments() if key < arguments.before
    )
    return models.ArtifactList(artifacts=page, next_cursor=cursor)


def _summary_html(call: Call, run: StoredRun, kind: Literal["task", "session"]) -> str:
    """Render a Markdown summary, with links to workspace files pointing at the file route."""
    record = run.record
    earlier_files = earlier_files_of(json.loads(run.file(f"{kind}-summary.json") or "{}"))

    def file_url(url: str, is_image: bool) -> str | None:
        path = earlier_files.get(url) or linked_path(
            call.service.workspace, artifact_dir(record.session_id, record.run_id), url
        )
        return f"{call.api_url}/files/{quote(path)}" if path else None

    return markdown_to_html(run.summary_markdown(kind), file_url, for_typesetter=True)
