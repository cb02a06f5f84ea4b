"""Tasks: what `agent_run` starts. The contract calls one an agent run."""

from datetime import datetime
from typing import Literal

from .base import Model, Page, Refusal

TaskStatus = Literal["running", "completed", "failed", "exhausted", "cancelled"]


class TaskUsage(Model):
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    requests: int = 0
    """Requests to the model, retries included."""
    estimated: bool = False
    """True if the model's server reported no usage, so that tokens were estimated from bytes."""


class TaskResult(Model):
    code: str | None = None
    """The best code so far. Null until some has run."""
    tests: str | None = None
    """The model's tests for that code. Null if the caller gave the tests."""
    tests_passed: int = 0
    tests_failed: int = 0
    iterations: int = 0
    """Replies of the model so far."""
    answer: str = ""
    """The model's own words. Nothing checks them."""
    run_id: str | None = None
    """The run that the counts come from."""


class TaskSummary(Model):
    runId: str
    status: TaskStatus
    sessionId: str
    task: str
    """What was asked: at most 2,000 bytes of it."""
    activity: str
    """What it is doing now, in a few words. Empty once it has ended."""
    iteration: int
    """The one under way, or the last."""
    max_iterations: int
    token_budget: int
    usage: TaskUsage
    error: Refusal | None
    """Why it ended without completing."""
    created_at: datetime
    finished_at: datetime | None


class Task(TaskSummary):
    result: TaskResult


class TaskList(Page):
    agent_runs: list[TaskSummary]


class TaskCancellation(Model):
    cancelled: bool
    """False if it had ended already."""
