"""Tools that need no call before them: they find or make their own session."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from .. import models, workers
from ..errors import InvalidArgument
from ..outputs.bounds import shorten
from ..record import cells
from ..runs.state import Request
from ..service import Managers
from ..sessions.session import Session
from .arguments import Arguments, Code, Description, Language, Name, Timeout
from .runs import run_and_wait
from .sessions import SessionName
from .table import Call, operation

# A call holds a name while it makes that session, or while it uses that scratch session.
_claims: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class Shortcut(Arguments):
    code: Code
    description: Description | None = None
    """What this step does, in a few words."""


class Python(Shortcut):
    sessionId: SessionName | None = None
    """Any name. Calls with the same one share variables."""
    profile: Name = "default"
    """quick, default, analysis or extended: ever more time and memory."""


class AnyCode(Shortcut):
    language: Language = "bash"
    timeout_secs: Timeout = 30
    session_id: SessionName | None = None
    """Any name. Calls with the same one share state."""


@asynccontextmanager
async def _session(call: Call, name: str | None, language: str) -> AsyncIterator[Session]:
    call.service.check_enabled()
    managers = await call.service.managers()
    sessions = managers.sessions
    if name:
        async with _claims.setdefault(name, asyncio.Lock()):
            row = managers.store.session(name)
            if row is None or (row.record.closed and row.record.name == name):
                await sessions.create(name=name, language=language)
        yield sessions.get(name)
        return
    # Clean runs share a session, so that each does not leave a notebook of its own.
    for number in itertools.count(1):
        name = f"scratch-{language}" + f"-{number}" * (number > 1)
        claim, row = _claims.setdefault(name, asyncio.Lock()), managers.store.session(name)
        found = sessions.get(name) if row and not row.record.closed else None
        if not claim.locked() and (found is None or (found.record.clean and not found.runs)):
            async with claim:
                yield found or await sessions.create(name=name, language=language, clean=True)
            return


@operation(None, action="execute", destructive=True, reach="sandbox")
async def execute_python(call: Call, arguments: Python) -> models.PythonResult:
    """Run Python. Returns what it prints, its plots and the variable `result`.
    Without sessionId, each call starts clean."""
    if arguments.profile not in call.service.settings.profiles:
        choices = ", ".join(call.service.settings.profiles)
        raise InvalidArgument(
            f"profile: there is no {arguments.profile!r}.", f"Choose from: {choices}."
        )
    request = Request(
        arguments.code,
        "python",
        arguments.description,
        call.user,
        profile=arguments.profile,
        result_variable="result",
    )
    async with _session(call, arguments.sessionId, "python") as session:
        managers = await call.service.managers()  # now, as a shutdown during the run refuses it
        run = await run_and_wait(call, session, request, None)
    parts = [run.stdout, run.stderr]
    if run.result is None:
        parts.append(await _last_value(managers, run))
    return models.PythonResult(
        output="".join(parts),
        error=run.error and run.error.as_text(),
        **{
            name: getattr(run, name)
            for name in ("result", "run_id", "session_id", "status", "attachments", "notices")
        },
    )


async def _last_value(managers: Managers, run: models.Run) -> str:
    """Models end their code with an expression, and expect to see it as in a notebook."""
    record = managers.sessions.find_run(run.run_id)[0]
    if not any(output.kind == "execute_result" for output in record.outputs):
        return ""
    folder = managers.store.files_of(run.session_id, run.run_id)
    nodes = await workers.FILES.run(cells.outputs, record, folder)
    texts = (
        node["data"].get("text/plain", "")
        for node in nodes
        if node["output_type"] == "execute_result"
    )
    return shorten("".join(texts), max(1024, record.max_output_bytes // 2)) + "\n"


@operation(None, action="execute", destructive=True, reach="sandbox")
async def execute_code(call: Call, arguments: AnyCode) -> models.Run:
    """Run a bash script, or code in another language. Without session_id, each
    call starts clean."""
    language = "shell" if arguments.language == "bash" else arguments.language
    request = Request(
        arguments.code,
        language,
        arguments.description,
        call.user,
        timeout_secs=arguments.timeout_secs,
    )
    async with _session(call, arguments.session_id, language) as session:
        return await run_and_wait(call, session, request, None)
