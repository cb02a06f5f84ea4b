"""Operations on tasks, which the server's own model works on."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from ..models.tasks import Task, TaskCancellation, TaskList, TaskSummary
from ..outputs.bounds import shorten
from ..record.tasks import TaskRecord
from ..sessions.fences import extract_code
from ..tasks import TaskRequest
from ..tasks.drafts import parse
from ..tasks.harness import count_tests
from .arguments import Arguments, Code, Name, Seconds, Timeout
from .paging import PageArguments
from .table import Call, operation

_MAX_QUOTED_TASK_BYTES = 2000


def _check_not_blank(task: str) -> str:
    if not task.strip():
        raise ValueError("it is empty")
    return task.strip()


def _join_lines(tests: Any) -> Any:
    is_lines = isinstance(tests, list) and all(isinstance(line, str) for line in tests)
    return "\n".join(tests) if is_lines else tests


def _check_tests(tests: str) -> str:
    """The model may not change the caller's tests, so broken ones would waste the whole budget."""
    if not tests.strip():
        return ""
    tests = extract_code(tests, "python").code
    try:
        count = count_tests(parse(tests))
    except SyntaxError as error:
        raise ValueError(f"they are not valid Python: {error.msg} (line {error.lineno})") from None
    if not count:
        raise ValueError("they hold no assert and no function whose name starts with `test`")
    return tests.rstrip() + "\n"


Tests = Annotated[
    Code, Field(max_length=64_000), BeforeValidator(_join_lines), AfterValidator(_check_tests)
]


class StartTaskArguments(Arguments):
    """Arguments of `agent_run`."""

    task: Annotated[str, Field(max_length=16_000), AfterValidator(_check_not_blank)]
    """What to implement in Python."""
    maxIterations: Annotated[int, Field(ge=1, le=50)] = 10
    """Maximum replies from the model, up to 50."""
    tests: Tests = ""
    """Asserts or pytest functions that the code must pass. By default the model writes them."""
    token_budget: Annotated[int, Field(ge=1, le=10**9)] = 200_000
    """Maximum tokens, sent and received together."""
    timeout_secs: Timeout = 1800
    """For the whole task."""
    test_timeout_secs: Annotated[float, Field(gt=0, le=86400)] = 60
    """For one run of the tests."""


class TaskIdArguments(Arguments):
    """Arguments that name a task."""

    runId: Name
    """From agent_run."""


class WaitForTaskArguments(TaskIdArguments):
    """Arguments of `agent_status`."""

    wait_secs: Seconds = 0
    """Wait up to this long for it to end."""


class ListTasksArguments(PageArguments):
    """Arguments of `agent_run_list`."""

    session_id: Name | None = None


def _reply_fields(record: TaskRecord) -> dict[str, Any]:
    ids = {"runId": record.task_id, "sessionId": record.session_id}
    return record.model_dump() | ids | {"task": shorten(record.task, _MAX_QUOTED_TASK_BYTES)}


@operation("POST /agent-runs", action="execute", status=202, destructive=True, reach="outside")
async def agent_run(call: Call, arguments: StartTaskArguments) -> Task:
    """Hand a Python task to the server's own model, which writes code, tests it and fixes it.
    Returns at once: collect the tested code with agent_status."""
    call.service.check_enabled()
    request = TaskRequest(
        arguments.task,
        arguments.tests or None,
        call.user,
        arguments.maxIterations,
        arguments.token_budget,
        arguments.timeout_secs,
        arguments.test_timeout_secs,
    )
    tasks = (await call.service.managers()).tasks
    return Task(**_reply_fields(await tasks.create(request, call.limited_to)))


@operation("GET /agent-runs/{runId}")
async def agent_status(call: Call, arguments: WaitForTaskArguments) -> Task:
    """An agent run's status, its best code so far, and how many tests that code passed."""
    tasks = (await call.service.managers()).tasks
    await tasks.wait(arguments.runId, arguments.wait_secs)
    return Task(**_reply_fields(tasks.get(arguments.runId)))


@operation("POST /agent-runs/{runId}/cancel", action="execute", destructive=True)
async def agent_cancel(call: Call, arguments: TaskIdArguments) -> TaskCancellation:
    """Stop an agent run: its request to the model, and its running code."""
    tasks = (await call.service.managers()).tasks
    return TaskCancellation(cancelled=await tasks.cancel(arguments.runId))


@operation("GET /agent-runs", tool=False)
async def agent_run_list(call: Call, arguments: ListTasksArguments) -> TaskList:
    """Agent runs, newest first, without their code."""
    managers = await call.service.managers()
    session_id = None
    if arguments.session_id:
        session_id = managers.sessions.row(arguments.session_id).record.session_id
    records = managers.tasks.page(
        arguments.before, arguments.fetch_count, session_id, call.limited_to
    )
    page, cursor = arguments.page(
        ((seq, TaskSummary(**_reply_fields(record))) for seq, record in records),
        lambda summary: len(summary.model_dump_json()),
    )
    return TaskList(agent_runs=page, next_cursor=cursor)
