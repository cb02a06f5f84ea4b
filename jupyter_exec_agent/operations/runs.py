"""Runs, and jobs: runs that nobody waits for."""

import asyncio
from typing import Annotated

from pydantic import Field

from .. import models
from ..record.records import RunRecord
from ..runs.state import CANCELLED, LiveRun, Request
from ..service import Managers
from ..sessions.session import Session
from ..settings import MiB
from .arguments import (
    Arguments,
    Code,
    Description,
    InSession,
    Language,
    Name,
    Paged,
    Path,
    Seconds,
    Several,
    Timeout,
)
from .table import Call, operation
from .views import run_view, status_view


class Job(InSession):
    code: Code
    description: Description | None = None
    """What this step does, in a few words. A person reads it."""
    timeout_secs: Timeout | None = None
    """The code is stopped after this."""
    profile: Name | None = None
    """Optional, tighter limits on time and memory. See execution_env_info."""
    language: Language | None = None
    """python or shell; by default the session's."""
    cwd: Path | None = None
    max_output_bytes: Annotated[int, Field(ge=1, le=MiB)] | None = None
    """More, or less, text in the reply."""
    result_variable: Annotated[str, Field(pattern=r"^[^\W\d]\w*$", max_length=200)] | None = None
    """Return this variable in place of the last expression."""
    idempotency_key: Name | None = None
    """A repeat returns the first run and runs nothing."""


class Foreground(Job):
    wait_secs: Seconds | None = None
    """After this (usually 45) the call returns and the run goes on as a job."""


class OfJob(Arguments):
    job_id: Name
    """The same as run_id."""


class Waiting(OfJob):
    wait_secs: Seconds = 0
    """Wait up to this long for it to end. Default 0; 45 suits most clients."""


class ByStatus(Paged):
    status: Several[models.RunStatus] = Field(default_factory=list)
    """One or more, separated by commas."""


class RunListing(ByStatus, InSession):
    pass


class JobListing(ByStatus):
    session_id: Name | None = None


async def run_and_wait(
    call: Call, session: Session, request: Request, wait_secs: float | None
) -> models.Run:
    managers = await call.service.managers()
    # A job outlives its call, and a caller that gives a key means to come back for the result.
    cancellation = None if request.background or request.idempotency_key else call.cancellation
    if cancellation and cancellation.done():  # such as while its session was starting
        raise asyncio.CancelledError
    record, run = await managers.sessions.submit(session, request)
    if run and not request.background:
        call.on_run(record.run_id)
        if cancellation:
            cancellation.add_done_callback(lambda _: _cancel_unless_job(run))
        await managers.sessions.wait_or_promote(run, wait_secs)
        record, _ = managers.sessions.current(run.record)
    return run_view(managers, record)


def _cancel_unless_job(run: LiveRun) -> None:
    if not run.record.background:
        run.ask_to_stop(CANCELLED)


async def _start(
    call: Call, arguments: Job, background: bool, wait_secs: float | None
) -> models.Run:
    call.service.check_enabled()
    session = (await call.service.sessions()).get(arguments.session_id)
    request = Request(
        **arguments.model_dump(exclude={"session_id", "wait_secs"}),
        user=call.user,
        background=background,
    )
    return await run_and_wait(call, session, request, wait_secs)


async def _after_waiting(call: Call, arguments: Waiting) -> tuple[Managers, RunRecord]:
    managers = await call.service.managers()
    record, run = managers.sessions.find_run(arguments.job_id)
    if run and arguments.wait_secs:
        call.on_run(record.run_id)
        await run.wait(arguments.wait_secs)
        record, _ = managers.sessions.current(run.record)
    return managers, record


def _statuses(
    managers: Managers, arguments: ByStatus, session: str | None, jobs: bool
) -> tuple[list[models.Status], str | None]:
    session_id = managers.sessions.row(session).record.session_id if session else None
    found = managers.store.runs(
        arguments.before,
        arguments.limit + 1,
        session_id=session_id,
        statuses=arguments.status,
        jobs=jobs,
    )
    page, cursor = arguments.page(found)
    return [status_view(managers.sessions.current(record)[0]) for record in page], cursor


@operation("POST /sessions/{session_id}/runs", action="execute", destructive=True, reach="sandbox")
async def execution_run(call: Call, arguments: Foreground) -> models.Run:
    """Run code in a session and wait. Text is bounded; plots and large outputs become files."""
    return await _start(call, arguments, False, arguments.wait_secs)


@operation(
    "POST /sessions/{session_id}/jobs",
    action="execute",
    status=202,
    destructive=True,
    reach="sandbox",
)
async def execution_run_background(call: Call, arguments: Job) -> models.Run:
    """Start long work as a job and return at once. The session is busy until it ends."""
    return await _start(call, arguments, True, 0)


@operation("GET /sessions/{session_id}/runs")
async def execution_run_list(call: Call, arguments: RunListing) -> models.RunList:
    """List a session's runs, newest first."""
    runs, cursor = _statuses(await call.service.managers(), arguments, arguments.session_id, False)
    return models.RunList(runs=runs, next_cursor=cursor)


@operation("GET /jobs")
async def execution_job_list(call: Call, arguments: JobListing) -> models.JobList:
    """List jobs, newest first."""
    if not call.service.has_record and not arguments.session_id:
        return models.JobList(jobs=[])
    jobs, cursor = _statuses(await call.service.managers(), arguments, arguments.session_id, True)
    return models.JobList(jobs=jobs, next_cursor=cursor)


@operation("GET /runs/{job_id}/status")
async def execution_job_status(call: Call, arguments: Waiting) -> models.Status:
    """A job's status and last line of output."""
    return status_view((await _after_waiting(call, arguments))[1])


@operation("GET /runs/{job_id}")
async def execution_job_result(call: Call, arguments: Waiting) -> models.Run:
    """A job's result, or its output so far. Use wait_secs in place of polling."""
    return run_view(*await _after_waiting(call, arguments))


@operation("POST /runs/{job_id}/cancel", action="execute", destructive=True)
async def execution_job_cancel(call: Call, arguments: OfJob) -> models.Run:
    """Stop a job or run. The reply says whether the variables survived."""
    managers = await call.service.managers()
    record, run = managers.sessions.find_run(arguments.job_id)
    if run:
        run.ask_to_stop(CANCELLED)
        await run.wait(_cancel_secs(call))
    return run_view(managers, record)


@operation("POST /sessions/{session_id}/cancel", action="execute", destructive=True)
async def execution_cancel(call: Call, arguments: InSession) -> models.Cancellation:
    """Stop whatever a session is running, and the runs that wait behind it."""
    managers = await call.service.managers()
    session = managers.sessions.get(arguments.session_id)
    active, runs = session.active, list(session.runs.values())
    for run in runs:
        run.ask_to_stop(CANCELLED)
    for run in runs:
        await run.wait(_cancel_secs(call))
    cancelled = any(run.record.status == "cancelled" for run in runs)
    return models.Cancellation(
        cancelled=cancelled, run=run_view(managers, active.record) if active else None
    )


def _cancel_secs(call: Call) -> float:
    """Long enough for a kill. Only a run that is stuck behind a person's code takes longer."""
    return call.service.settings.interrupt_grace_secs + 30
