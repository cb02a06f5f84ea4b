"""Operations that show a person the toolbox at work: runs' tool calls and sessions' mail."""

from typing import Annotated

from pydantic import Field

from .. import models
from ..record.toolbox import USER
from ..toolbox.builtin import MAX_BODY
from .arguments import Name, SessionArguments
from .paging import PageArguments
from .table import Call, operation


class ListToolCallsArguments(PageArguments):
    """Arguments of `list_tool_calls`."""

    run_id: Name


class ListMailArguments(PageArguments, SessionArguments):
    """Arguments of `list_mail`."""


class SendMailArguments(SessionArguments):
    """Arguments of `send_mail`."""

    subject: Annotated[str, Field(max_length=200)] = ""
    body: Annotated[str, Field(min_length=1, max_length=MAX_BODY)]


@operation("GET /runs/{run_id}/tool-calls", tool=False)
async def list_tool_calls(call: Call, arguments: ListToolCallsArguments) -> models.ToolCallList:
    """The tools that a run's code called, oldest first."""
    managers = await call.service.managers()
    record, _ = managers.sessions.find_run(arguments.run_id)
    page, cursor = arguments.page(
        managers.toolbox.table.calls(record.run_id, arguments.after, arguments.fetch_count)
    )
    return models.ToolCallList(tool_calls=page, next_cursor=cursor)


@operation("GET /sessions/{session_id}/mail", tool=False)
async def list_mail(call: Call, arguments: ListMailArguments) -> models.MailList:
    """The mail between a session and the user, newest first."""
    managers = await call.service.managers()
    session_id = managers.sessions.row(arguments.session_id).record.session_id
    page, cursor = arguments.page(
        managers.toolbox.table.user_mail(session_id, arguments.before, arguments.fetch_count)
    )
    return models.MailList(messages=page, next_cursor=cursor)


@operation(
    "POST /sessions/{session_id}/mail", action="write", status=201, tool=False, person_only=True
)
async def send_mail(call: Call, arguments: SendMailArguments) -> models.Mail:
    """Write to a session as the user. The reply to its next run says that mail is waiting."""
    managers = await call.service.managers()
    session_id = managers.sessions.row(arguments.session_id).record.session_id
    return managers.toolbox.mailer.post(
        USER, session_id, arguments.subject, arguments.body, "message"
    )
