"""TaskLoop's decisions, with a scripted model's server and without a kernel."""

import asyncio

import pytest

from jupyter_exec_agent.record.tasks import TaskRecord
from jupyter_exec_agent.tasks import runner
from jupyter_exec_agent.tasks.drafts import parse
from jupyter_exec_agent.tasks.errors import TaskError
from jupyter_exec_agent.tasks.loop import TaskLoop

from .conftest import model_client
from .scripted import HANG_UP, RIGHT, TESTS, WRONG, Raw, chat_completion, fenced, refusal

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("provider_environment")]
COMPLETED = ("completed", None)


class FakeRunner:
    """Passes RIGHT, and fails any other code, without running it."""

    async def prepare(self):
        pass

    async def test(self, draft, description):
        try:
            parse(draft.code)
        except SyntaxError as error:
            return runner.TestReport(0, 2, repr(error), "run-0")
        if draft.code == RIGHT:
            return runner.TestReport(2, 0, "", "run-0")
        return runner.TestReport(1, 1, "FAILED", "run-0")


def run_task(model, script, tests=None, max_iterations=10, token_budget=200_000):
    """The task's status with its error code, and its record."""
    record = TaskRecord(
        task_id="task-0",
        session_id="session-0",
        model="scripted",
        task=script.task,
        tests=tests,
        user=None,
        max_iterations=max_iterations,
        token_budget=token_budget,
        timeout_secs=100,
        test_timeout_secs=100,
    )
    client = model_client(agent_model="scripted", agent_base_url=model.url)
    try:
        asyncio.run(TaskLoop(record, client, FakeRunner(), save=lambda: None).run())
    except TaskError as failure:
        record.error = failure.error
        return (failure.status, failure.error.code), record
    return COMPLETED, record


def test_fifty_long_replies_keep_requests_and_the_record_bounded(model):
    script = model.script("Let me think. " * 20_000)
    outcome, record = run_task(model, script, max_iterations=50)
    assert (outcome, record.result.iterations) == (("exhausted", "maxIterations"), 50)
    assert max(request["size"] for request in script.requests) < 70_000
    assert len(record.model_dump_json()) < 4000


def test_the_token_budget_ends_the_task_and_caps_each_reply(model):
    script = model.script(fenced(WRONG, TESTS), usage=(400, 100))
    outcome, record = run_task(model, script, token_budget=1100)
    assert outcome == ("exhausted", "token_budget")
    assert (record.usage.total_tokens, record.result.code) == (1000, WRONG)
    assert 600 > script.requests[1]["max_tokens"] > 0


def test_tokens_are_estimated_when_the_server_reports_none(model):
    script = model.script("No. " * 100, usage=None)
    outcome, record = run_task(model, script, token_budget=1000, max_iterations=50)
    assert outcome == ("exhausted", "token_budget")
    assert record.usage.estimated


def test_the_model_is_told_that_its_reply_was_truncated(model):
    truncated = chat_completion("```python\ndef add(a, b):\n    return (a", (1, 1), "length")
    script = model.script(Raw(200, truncated), fenced(RIGHT))
    outcome, _ = run_task(model, script, tests=TESTS)
    assert outcome == COMPLETED
    assert "SyntaxError" in script.last_message(1)
    assert "too long" in script.last_message(1)


def test_a_reply_with_only_tests_is_tested_only_if_the_model_writes_the_tests(model):
    replies = fenced(WRONG, TESTS), fenced("assert add(1, 0) == 1")
    _, record = run_task(model, model.script(*replies), max_iterations=2)
    assert (record.result.code, record.result.tests) == (WRONG, "assert add(1, 0) == 1\n")

    script = model.script(*replies)
    run_task(model, script, tests=TESTS, max_iterations=3)
    assert "no code" in script.last_message(2)


def test_retries_count_as_requests_and_not_as_iterations(model):
    errors = HANG_UP, refusal(429, Retry_After=0), refusal(500, Retry_After=0)
    outcome, record = run_task(model, model.script(*errors, fenced(RIGHT, TESTS)))
    assert outcome == COMPLETED
    assert (record.usage.requests, record.result.iterations) == (4, 1)


def test_a_small_context_gets_a_shorter_history(model):
    full = refusal(400, "Too long.", "context_length_exceeded")
    script = model.script("One.", "Two.", full, fenced(RIGHT, TESTS))
    outcome, _ = run_task(model, script)
    assert outcome == COMPLETED
    assert [len(request["messages"]) for request in script.requests] == [2, 4, 6, 4]

    outcome, record = run_task(model, model.script(fenced(WRONG, TESTS), full))
    assert outcome == ("failed", "model_context_exceeded")
    assert record.result.code == WRONG
