"""Tasks that the server's own model works on."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from ..models.tasks import Task, TaskCancellation, TaskList, TaskSummary
from ..outputs.bounds import shorten
from ..record.tasks import TaskRecord
from ..tasks import TaskRequest
from ..tasks.drafts import parse
from ..tasks.harness import count_tests
from .arguments import Arguments, Code, Name, Paged, Seconds, Timeout
from .table import Call, operation


def _not_blank(task: str) -> str:
    if not task.strip():
        raise ValueError("it is empty")
    return task.strip()


def _joined(tests: Any) -> Any:
    is_lines = isinstance(tests, list) and all(isinstance(line, str) for line in tests)
    return "\n".join(tests) if is_lines else tests


def _runnable(tests: str) -> str:
    """The model cannot mend these, so a fault in them would use up the whole budget."""
    if not tests.strip():
        return ""
    try:
        found = count_tests(parse(tests))
    except SyntaxError as error:
        raise ValueError(f"they are not valid Python: {error.msg} (line {error.lineno})") from None
    if not found:
        raise ValueError("they hold no assert and no function whose name starts with `test`")
    return tests.rstrip() + "\n"


Tests = Annotated[
    Code, Field(max_length=64_000), BeforeValidator(_joined), AfterValidator(_runnable)
]


class NewTask(Arguments):
    task: Annotated[str, Field(max_length=16_000), AfterValidator(_not_blank)]
    """What to implement in Python."""
    maxIterations: Annotated[int, Field(ge=1, le=50)] = 10
    """How many replies the model gets: at most 50."""
    tests: Tests = ""
    """Asserts or pytest functions that the code must pass. Else the model writes its own."""
    token_budget: Annotated[int, Field(ge=1, le=10**9)] = 200_000
    """Tokens sent and received, in all."""
    timeout_secs: Timeout = 1800
    """For the whole task."""
    test_timeout_secs: Annotated[float, Field(gt=0, le=86400)] = 60
    """For one run of the tests."""


class OfTask(Arguments):
    runId: Name
    """From agent_run."""


class Waiting(OfTask):
    wait_secs: Seconds = 0
    """Wait up to this long for it to end."""


class Listing(Paged):
    session_id: Name | None = None


def _summary(record: TaskRecord) -> dict[str, Any]:
    ids = {"runId": record.task_id, "sessionId": record.session_id}
    return record.model_dump() | ids | {"task": shorten(record.task, 2000)}


@operation("POST /agent-runs", action="execute", status=202, destructive=True, reach="outside")
async def agent_run(call: Call, arguments: NewTask) -> Task:
    """Hand a Python task to the server's own model, which writes code, tests it and fixes it.
    Returns at once: collect the tested code with agent_status."""
    call.service.check_enabled()
    order = TaskRequest(
        arguments.task,
        arguments.tests or None,
        call.user,
        arguments.maxIterations,
        arguments.token_budget,
        arguments.timeout_secs,
        arguments.test_timeout_secs,
    )
    return Task(**_summary(await (await call.service.managers()).tasks.begin(order)))


@operation("GET /agent-runs/{runId}")
async def agent_status(call: Call, arguments: Waiting) -> Task:
    """An agent run's status, its best code so far, and how many tests that code passed."""
    tasks = (await call.service.managers()).tasks
    await tasks.wait(arguments.runId, arguments.wait_secs)
    return Task(**_summary(tasks.get(arguments.runId)))


@operation("POST /agent-runs/{runId}/cancel", action="execute", destructive=True)
async def agent_cancel(call: Call, arguments: OfTask) -> TaskCancellation:
    """Stop an agent run: its request to the model, and its running code."""
    tasks = (await call.service.managers()).tasks
    return TaskCancellation(cancelled=await tasks.cancel(arguments.runId))


@operation("GET /agent-runs", tool=False)
async def agent_run_list(call: Call, arguments: Listing) -> TaskList:
    """Agent runs, newest first, without their code."""
    sessions, tasks = await call.service.sessions(), (await call.service.managers()).tasks
    named = arguments.session_id
    session_id = sessions.row(named).record.session_id if named else None
    found = tasks.page(arguments.before, arguments.limit + 1, session_id)
    page, cursor = arguments.page(
        ((seq, TaskSummary(**_summary(record))) for seq, record in found),
        lambda summary: len(summary.model_dump_json()),
    )
    return TaskList(agent_runs=page, next_cursor=cursor)
