"""Operations that list and search past runs."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from .. import models, workers
from ..outputs.bounds import one_line, shorten
from ..record.records import RunRecord
from ..record.search import RunSearch, search_runs
from .arguments import CommaSeparated, Name, SessionArguments
from .paging import PageArguments
from .run_views import status_view
from .table import Call, operation

_MAX_LISTED_CODE_BYTES = 2000
# A query for a run's id gives that run alone, with more of its code.
_MAX_LONE_CODE_BYTES = 16_000
_CODE_WEIGHT = 3

_Query = Annotated[str, Field(max_length=1000)]
_Time = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=time.tzinfo or UTC))]


class StatusFilterArguments(PageArguments):
    """Arguments that select a page of runs by status."""

    status: CommaSeparated[models.RunStatus] = Field(default_factory=list)
    """One or more, separated by commas."""


class ListRunsArguments(StatusFilterArguments, SessionArguments):
    """Arguments of `execution_run_list`."""

    query: _Query | None = None
    """Words that are all in the description or code."""
    with_code: bool = False


class FindRunsArguments(StatusFilterArguments):
    """Arguments of `find_runs`."""

    query: _Query = ""
    """Words that are all in the description or code, in any case and with any accents."""
    session_id: Name | None = None
    created_after: _Time | None = None
    """A date or a time, inclusive. Without a zone, it is in UTC."""
    created_before: _Time | None = None
    """Exclusive."""


class ListJobsArguments(StatusFilterArguments):
    """Arguments of `execution_job_list`."""

    session_id: Name | None = None


@operation("GET /sessions/{session_id}/runs")
async def execution_run_list(call: Call, arguments: ListRunsArguments) -> models.RunList:
    """Recall what a session ran, newest first."""
    managers = await call.service.managers()
    store = managers.store
    session_id = managers.sessions.row(arguments.session_id).record.session_id
    before, count = arguments.before, arguments.fetch_count
    if arguments.query:
        search = RunSearch(arguments.query, session_id, arguments.status)
        found = await workers.SEARCH.run(search_runs, store, search, before, count)
    else:
        found = store.runs(before, count, session_id=session_id, statuses=arguments.status)
    max_code_bytes = _MAX_LONE_CODE_BYTES if len(found) == 1 else _MAX_LISTED_CODE_BYTES

    def view(record: RunRecord) -> models.Status:
        code = shorten(store.code(record.run_id), max_code_bytes) if arguments.with_code else None
        return status_view(managers.sessions.current(record)[0], code)

    runs, cursor = arguments.page(
        ((seq, view(record)) for seq, record in found),
        # Code counts several times, so that a page of it stays near a run's reply in size.
        lambda status: _CODE_WEIGHT * len((status.code or "").encode()),
    )
    return models.RunList(runs=runs, next_cursor=cursor)


@operation("GET /runs", tool=False, cancellable=True)
async def find_runs(call: Call, arguments: FindRunsArguments) -> models.FoundRunList:
    """Search the runs of all sessions, newest first."""
    if not call.service.has_record and not arguments.session_id:
        return models.FoundRunList(runs=[])
    managers = await call.service.managers()
    store, sessions = managers.store, managers.sessions
    search = RunSearch(
        query=arguments.query,
        session_id=arguments.session_id and sessions.row(arguments.session_id).record.session_id,
        statuses=arguments.status,
        created_after=arguments.created_after,
        created_before=arguments.created_before,
        token_id=call.limited_to,
    )

    def find() -> tuple[list[tuple[RunRecord, str | None]], str | None]:
        found = search_runs(store, search, arguments.before, arguments.fetch_count)
        records, cursor = arguments.page(found)
        return [(run, search.first_matching_line(store, run)) for run in records], cursor

    found, cursor = await workers.SEARCH.run(find)
    runs = [
        models.FoundRun(
            **dict(status_view(sessions.current(record)[0])),
            session_name=session.record.name,
            matching_line=line and one_line(line),
        )
        for record, line in found
        if (session := store.session(record.session_id))  # unless it was deleted meanwhile
    ]
    return models.FoundRunList(runs=runs, next_cursor=cursor)


@operation("GET /jobs")
async def execution_job_list(call: Call, arguments: ListJobsArguments) -> models.JobList:
    """List jobs, newest first."""
    if not call.service.has_record and not arguments.session_id:
        return models.JobList(jobs=[])
    managers = await call.service.managers()
    session = arguments.session_id
    records = managers.store.runs(
        arguments.before,
        arguments.fetch_count,
        session_id=managers.sessions.row(session).record.session_id if session else None,
        statuses=arguments.status,
        token_id=call.limited_to,
        jobs=True,
    )
    page, cursor = arguments.page(records)
    jobs = [status_view(managers.sessions.current(record)[0]) for record in page]
    return models.JobList(jobs=jobs, next_cursor=cursor)
