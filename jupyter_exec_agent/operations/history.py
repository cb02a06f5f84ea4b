"""Operations that list and search past runs."""

import functools
from typing import Annotated

from pydantic import Field

from .. import models, workers
from ..outputs.bounds import shorten
from ..record.records import RunRecord
from ..record.search import search_runs
from .arguments import CommaSeparated, Name, SessionArguments
from .paging import PageArguments
from .run_views import status_view
from .table import Call, operation

_MAX_LISTED_CODE_BYTES = 2000
# A query for a run's id gives that run alone, with more of its code.
_MAX_LONE_CODE_BYTES = 16_000
_CODE_WEIGHT = 3


class StatusFilterArguments(PageArguments):
    """Arguments that select a page of runs by status."""

    status: CommaSeparated[models.RunStatus] = Field(default_factory=list)
    """One or more, separated by commas."""


class ListRunsArguments(StatusFilterArguments, SessionArguments):
    """Arguments of `execution_run_list`."""

    query: Annotated[str, Field(max_length=1000)] | None = None
    """Words that are all in the description or code."""
    with_code: bool = False


class ListJobsArguments(StatusFilterArguments):
    """Arguments of `execution_job_list`."""

    session_id: Name | None = None


@operation("GET /sessions/{session_id}/runs")
async def execution_run_list(call: Call, arguments: ListRunsArguments) -> models.RunList:
    """Recall what a session ran, newest first."""
    managers = await call.service.managers()
    store = managers.store
    session_id = managers.sessions.row(arguments.session_id).record.session_id
    find = functools.partial(search_runs, store, arguments.query) if arguments.query else store.runs
    read = functools.partial(
        find,
        arguments.before,
        arguments.fetch_count,
        session_id=session_id,
        statuses=arguments.status,
    )
    found = await workers.SEARCH.run(read) if arguments.query else read()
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
        jobs=True,
    )
    page, cursor = arguments.page(records)
    jobs = [status_view(managers.sessions.current(record)[0]) for record in page]
    return models.JobList(jobs=jobs, next_cursor=cursor)
