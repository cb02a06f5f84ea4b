"""Sessions."""

import asyncio
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from .. import models
from ..errors import InvalidArgument, SessionBusy, SessionClosed
from ..inkernel import KEY
from ..record.store import SessionRow
from .arguments import Arguments, InSession, Language, Paged, Path, Several
from .table import Call, operation
from .views import session_view, session_views

SessionName = Annotated[
    str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*[^\x00-\x1f. ][^\x00-\x1f]*$")
]
_VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=200)]
_VariableValue = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=30_000)]


class Create(Arguments):
    language: Language | None = None
    """python (the default), shell, or an installed kernel's."""
    name: SessionName | None = None
    """You can then pass it as session_id."""
    kernel_name: Annotated[str, Field(max_length=200)] | None = None
    provider: Annotated[str, Field(max_length=200)] | None = None
    cwd: Path | None = None
    """A folder in the workspace."""
    env: Annotated[dict[_VariableName, _VariableValue], Field(max_length=200)] | None = None
    """Environment variables. Their values are not recorded."""


class Listing(Paged):
    state: Several[models.SessionState] = Field(default_factory=list)
    """One or more, separated by commas."""


class Variables(Paged, InSession):
    pass


@operation("POST /sessions", action="execute", status=201)
async def execution_session_create(call: Call, arguments: Create) -> models.Session:
    """Start a session: a kernel whose variables persist from run to run."""
    call.service.check_enabled()
    managers = await call.service.managers()
    session = await managers.sessions.create(**arguments.model_dump())
    return session_view(managers, call.service.paths, managers.sessions.row(session.id))


@operation("GET /sessions")
async def execution_session_list(call: Call, arguments: Listing) -> models.SessionList:
    """List sessions, newest first."""
    if not call.service.has_record:
        return models.SessionList(sessions=[])
    managers = await call.service.managers()
    sessions, states = managers.sessions, set(arguments.state)

    def rows() -> Iterator[SessionRow]:
        before = arguments.before
        if states and not states & {"stopped", "closed"}:
            live = filter(None, map(managers.store.session, sessions.live))
            yield from sorted((row for row in live if row.seq < before), reverse=True)
            return
        closed = (
            True if states == {"closed"} else False if states and "closed" not in states else None
        )
        while found := managers.store.sessions(before, arguments.limit + 1, closed):
            yield from found
            before = found[-1].seq

    page, cursor = arguments.page(
        (row.seq, row) for row in rows() if not states or sessions.state(row.record) in states
    )
    views = await session_views(managers, call.service.paths, call.service.kernel_factory, page)
    return models.SessionList(sessions=views, next_cursor=cursor)


@operation("GET /sessions/{session_id}", tool=False)
async def get_session(call: Call, arguments: InSession) -> models.Session:
    """One session."""
    managers = await call.service.managers()
    row = managers.sessions.row(arguments.session_id)
    (view,) = await session_views(managers, call.service.paths, call.service.kernel_factory, [row])
    return view


@operation("DELETE /sessions/{session_id}", action="execute", destructive=True)
async def execution_session_close(call: Call, arguments: InSession) -> models.Session:
    """Close a session. Its run is cancelled and its variables go. Its record and files stay."""
    managers = await call.service.managers()
    session_id = managers.sessions.row(arguments.session_id).record.session_id
    await managers.tasks.cancel_in(session_id)
    await managers.sessions.close(session_id)
    return session_view(managers, call.service.paths, managers.sessions.row(session_id))


@operation(
    "DELETE /sessions/{session_id}/record",
    action="write",
    touches="contents",
    status=204,
    tool=False,
)
async def delete_record(call: Call, arguments: InSession) -> None:
    """Remove a closed session's record, notebook and attachments."""
    await (await call.service.sessions()).delete(arguments.session_id)


@operation("GET /sessions/{session_id}/variables", touches="kernels")
async def execution_variables(call: Call, arguments: Variables) -> models.VariableList:
    """List a Python session's variables, with type, shape and a short preview."""
    session = (await call.service.sessions()).get(arguments.session_id)
    if session.record.closed:
        raise SessionClosed(
            f"Session {session.id} is closed, and its variables are gone.", "Create a new session."
        )
    if session.active:
        raise SessionBusy(
            f"Run {session.active.record.run_id} is using the kernel.",
            "Ask again when it has ended.",
        )
    kernel = session.slot.ready
    if kernel is None:
        return models.VariableList(variables=[])
    if not kernel.instrumented:
        raise InvalidArgument(
            "session_id: variables can be listed in Python sessions only.",
            "Run code that lists them.",
        )
    listing = asyncio.create_task(kernel.run_silently("", {"query": "variables"}))
    try:
        if not (await asyncio.wait([listing], timeout=10))[0] and not session.runs:
            await kernel.interrupt()
            await asyncio.wait([listing], timeout=2)  # its answer names the slow variable
        answer = listing.result().metadata[KEY] if listing.done() else {}
    finally:
        listing.cancel()
    if "variables" not in answer:
        raise SessionBusy(
            f"The variables took too long to describe. {answer.get('failure', '')}".strip(),
            "Run code that shows the one you need.",
        )
    page, cursor = arguments.page_by_count(answer["variables"])
    return models.VariableList(
        variables=[models.Variable(**found) for found in page], next_cursor=cursor
    )
