"""Keeps an agent token from acting as a person, and from sessions that it has not made."""

from typing import Any

from ..errors import Forbidden, NotFound
from ..managers import Managers
from ..sessions.manager import no_such_run, no_such_session
from .arguments import Arguments
from .table import Call, Operation

SESSION_ARGUMENTS = ("session_id", "fork_of")
RUN_ARGUMENTS = ("run_id", "job_id")
# These make a session if the name is free, and check it themselves.
_NAMING_THEIR_OWN_SESSION = ("execute_python", "execute_code")


async def invoke(operation: Operation, call: Call, arguments: Arguments) -> Any:
    """The one way in which REST and MCP carry out an operation."""
    if call.token and getattr(arguments, "by_person", False):
        raise Forbidden("by_person: the call came with an agent token.", "Leave it out.")
    if call.limited_to and operation.name not in _NAMING_THEIR_OWN_SESSION:
        _check_own(await call.service.managers(), call.limited_to, arguments)
    return await operation.function(call, arguments)


def _check_own(managers: Managers, token_id: str, arguments: Arguments) -> None:
    """What is another's gets the same refusal as what does not exist."""

    def is_others(session: str) -> bool:
        return not managers.sessions.row(session).record.is_visible_to(token_id)

    for name, value in arguments:
        if not value:
            continue
        if name in SESSION_ARGUMENTS and is_others(value):
            raise no_such_session(value)
        if name in RUN_ARGUMENTS and is_others(managers.sessions.find_run(value)[0].session_id):
            raise no_such_run(value)
        if name == "runId" and is_others(managers.tasks.get(value).session_id):
            raise NotFound(f"There is no agent run {value!r}.", "Pass the runId from agent_run.")
        if name == "request_id" and is_others(managers.access.requests.get(value).session_id):
            raise NotFound(f"There is no access request {value!r}.", "List the requests.")
