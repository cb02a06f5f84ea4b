"""Tasks, which `agent_run` starts. Routes and tools call a task an "agent run"."""

from datetime import datetime
from typing import Literal

from .base import Model, Page
from .refusals import Refusal

TaskStatus = Literal["running", "completed", "failed", "exhausted", "cancelled"]


class TaskUsage(Model):
    """The tokens and model requests that a task has used."""

    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    requests: int = 0
    """Requests to the model, retries included."""
    estimated: bool = False
    """True if the model's server reported no usage, so that tokens were estimated from bytes."""


class TaskResult(Model):
    """A task's best code so far, and its test results."""

    code: str | None = None
    """The best code so far. Null until some has run."""
    tests: str | None = None
    """The model's tests for that code. Null if the caller gave the tests."""
    tests_passed: int = 0
    tests_failed: int = 0
    iterations: int = 0
    """The number of replies from the model so far."""
    answer: str = ""
    """The model's own account of its work. It is not checked."""
    run_id: str | None = None
    """The run that produced the test counts."""


class TaskSummary(Model):
    """A task's status and progress, without its code."""

    runId: str
    status: TaskStatus
    sessionId: str
    task: str
    """The task's text, cut to 2,000 bytes."""
    activity: str
    """What it is doing now, in a few words. Empty once it has ended."""
    iteration: int
    """The current iteration, or the last one if the task has ended."""
    max_iterations: int
    token_budget: int
    usage: TaskUsage
    error: Refusal | None
    """Why it ended without completing."""
    created_at: datetime
    finished_at: datetime | None


class Task(TaskSummary):
    """A coding task that the server's own model works on, with its result so far."""

    result: TaskResult


class TaskList(Page):
    """A page of tasks."""

    agent_runs: list[TaskSummary]


class TaskCancellation(Model):
    """The reply of `agent_cancel`."""

    cancelled: bool
    """False if the task had already ended."""
