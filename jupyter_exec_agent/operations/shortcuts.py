"""`execute_python` and `execute_code`, which find or create their own session."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from .. import models, workers
from ..errors import InvalidArgument
from ..managers import Managers
from ..outputs.bounds import shorten
from ..outputs.compact import compact_value
from ..outputs.recognizers import is_informative
from ..record import cells
from ..runs.request import RunRequest
from ..sessions.options import SessionOptions
from ..sessions.session import Session
from .arguments import MIN_REPLY_BYTES, Arguments, Code, Description, Label, Language, Name, Timeout
from .runs import run_and_wait
from .table import Call, operation

# One lock for each session name. A call holds it while it creates a named session, or for as long
# as it uses a scratch session.
_name_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class CodeArguments(Arguments):
    """The arguments that both tools take."""

    code: Code
    description: Description | None = None
    """What this step does, in a few words."""


class ExecutePythonArguments(CodeArguments):
    """Arguments of `execute_python`."""

    sessionId: Label | None = None
    """Any name. Calls with the same one share variables."""
    profile: Name = "default"
    """quick, default, analysis or extended: increasing time and memory."""


class ExecuteCodeArguments(CodeArguments):
    """Arguments of `execute_code`."""

    language: Language = "bash"
    timeout_secs: Timeout = 30
    session_id: Label | None = None
    """Any name. Calls with the same one share state."""


@asynccontextmanager
async def _session_for_call(call: Call, name: str | None, language: str) -> AsyncIterator[Session]:
    """The session with this name, created if need be. Without a name, a free scratch session."""
    call.service.check_enabled()
    managers = await call.service.managers()
    if name:
        yield await _named_session(managers, name, language, call.limited_to)
    else:
        async with _scratch_session(managers, language, call.limited_to) as session:
            yield session


async def _named_session(
    managers: Managers, name: str, language: str, token_id: str | None
) -> Session:
    async with _name_locks.setdefault(name, asyncio.Lock()):
        row = managers.store.session(name)
        # A closed session's name can be reused. `name` may also be an id, which cannot.
        is_free = row is None or (row.record.closed and row.record.name == name)
        if row is None or is_free or not row.record.is_visible_to(token_id):  # that one raises
            options = SessionOptions(name=name, language=language, token_id=token_id)
            return await managers.sessions.create(options)
    return managers.sessions.get(name)


@asynccontextmanager
async def _scratch_session(
    managers: Managers, language: str, token_id: str | None
) -> AsyncIterator[Session]:
    """Reserve a session in which every run starts clean.

    Calls reuse these sessions, so that each call does not leave a notebook of its own.
    """
    sessions = managers.sessions
    first_name = f"scratch-{language}-{token_id}" if token_id else f"scratch-{language}"
    for number in itertools.count(1):
        name = first_name if number == 1 else f"{first_name}-{number}"
        lock = _name_locks.setdefault(name, asyncio.Lock())
        row = managers.store.session(name)
        existing = sessions.get(name) if row and not row.record.closed else None
        is_usable = existing is None or (
            existing.record.clean and existing.record.token_id == token_id and not existing.runs
        )
        if is_usable and not lock.locked():
            async with lock:
                options = SessionOptions(
                    name=name, language=language, clean=True, token_id=token_id
                )
                yield existing or await sessions.create(options)
            return


@operation(None, action="execute", destructive=True, reach="sandbox")
async def execute_python(call: Call, arguments: ExecutePythonArguments) -> models.PythonResult:
    """Run Python. Returns what it prints, its plots and the variable `result`.
    Without sessionId, each call starts clean."""
    if arguments.profile not in call.service.settings.profiles:
        choices = ", ".join(call.service.settings.profiles)
        raise InvalidArgument(
            f"profile: there is no {arguments.profile!r}.", f"Choose from: {choices}."
        )
    request = RunRequest(
        arguments.code,
        "python",
        arguments.description,
        call.user,
        profile=arguments.profile,
        result_variable="result",
    )
    async with _session_for_call(call, arguments.sessionId, "python") as session:
        # Before the run, because this raises once the server has begun to shut down.
        managers = await call.service.managers()
        run = await run_and_wait(call, session, request, None)
    parts = [run.stdout, run.stderr]
    if run.result is None:
        parts.append(await _last_expression_text(managers, run, call.for_model))
    return models.PythonResult(
        output="".join(parts),
        error=run.error.as_text() if run.error else None,
        result=run.result,
        run_id=run.run_id,
        session_id=run.session_id,
        status=run.status,
        attachments=run.attachments,
        notices=run.notices,
        cursor=run.cursor,
        changes=run.changes,
        change_count=run.change_count,
    )


async def _last_expression_text(managers: Managers, run: models.Run, for_model: bool) -> str:
    """Models end their code with an expression, and expect to see it as in a notebook."""
    record, _ = managers.sessions.find_run(run.run_id)
    if not any(output.kind == "execute_result" for output in record.outputs):
        return ""
    if for_model and record.result_for_model:
        return f"{record.result_for_model}\n"
    folder = managers.store.files_of(run.session_id, run.run_id)
    nodes = await workers.FILES.run(cells.outputs, record, folder)
    texts = (
        node["data"].get("text/plain", "")
        for node in nodes
        if node["output_type"] == "execute_result"
    )
    text = "".join(texts)
    if for_model and run.attachments and not is_informative(text):
        return ""  # it only names the class of what the attachment shows
    if for_model:
        text = compact_value(text, {})
    return shorten(text, max(MIN_REPLY_BYTES, record.max_output_bytes // 2)) + "\n"


@operation(None, action="execute", destructive=True, reach="sandbox")
async def execute_code(call: Call, arguments: ExecuteCodeArguments) -> models.Run:
    """Run a bash script, or code in another language. Without session_id, each
    call starts clean."""
    language = "shell" if arguments.language == "bash" else arguments.language
    request = RunRequest(
        arguments.code,
        language,
        arguments.description,
        call.user,
        timeout_secs=arguments.timeout_secs,
    )
    async with _session_for_call(call, arguments.session_id, language) as session:
        return await run_and_wait(call, session, request, None)
