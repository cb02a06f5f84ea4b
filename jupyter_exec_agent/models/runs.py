"""Runs and what they produce."""

from datetime import datetime
from typing import Any, Literal

from pydantic import JsonValue

from .base import Model, Page

RunStatus = Literal["queued", "running", "completed", "failed", "timeout", "cancelled"]
Actor = Literal["agent", "human"]
Stream = Literal["stdout", "stderr"]


class Attachment(Model):
    path: str
    mime: str
    size_bytes: int
    sha256: str
    run_id: str
    summary: str
    """One line: an image's size, a chart's title, axes and series, a table's shape."""


class Notice(Model):
    code: str
    message: str


class RunError(Model):
    type: str
    message: str
    traceback: str = ""

    def as_text(self) -> str:
        """The traceback and the message, with nothing said twice."""
        headline = f"{self.type}: {self.message}"
        return (
            self.traceback
            if headline in self.traceback
            else f"{self.traceback}\n{headline}".lstrip("\n")
        )


class Truncation(Model):
    total_bytes: int
    total_lines: int
    omitted_bytes: int


class Usage(Model):
    cpu_ms: int | None = None
    peak_memory_bytes: int | None = None


class Status(Model):
    run_id: str
    job_id: str
    """The same value as `run_id`."""
    session_id: str
    status: RunStatus
    terminal: bool
    background: bool
    description: str | None
    first_line: str
    """The first line of the code."""
    language: str
    actor: Actor
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    duration_ms: int | None
    last_line: str
    """The latest line of output."""
    attachment_count: int
    tool_call_count: int


class Run(Status):
    stdout: str
    stderr: str
    truncated: dict[Stream, Truncation]
    result: JsonValue
    """The last expression's value: JSON where it is plain data that fits, else bounded text."""
    error: RunError | None
    exit_code: int | None
    attachments: list[Attachment]
    """As many as fit a reply. `attachment_count` counts all, and the artifact list pages them."""
    summaries: list[Literal["task", "session"]]
    """The Markdown summaries that were collected."""
    notices: list[Notice]
    state_lost: bool
    """True if the interpreter did not survive this run."""
    auto_promoted: bool
    """True if `wait_secs` passed first. The run went on as a job."""
    usage: Usage


class PythonResult(Model):
    output: str
    """Standard output, then standard error. Without a `result`, then the last expression."""
    result: JsonValue
    """The variable `result`, if this run assigned it."""
    error: str | None
    run_id: str
    session_id: str
    status: RunStatus
    attachments: list[Attachment]
    notices: list[Notice]


class RunList(Page):
    runs: list[Status]


class JobList(Page):
    jobs: list[Status]


class Cancellation(Model):
    cancelled: bool
    run: Run | None


class LogPage(Model):
    text: str
    start_line: int
    end_line: int
    total_lines: int
    truncated: bool
    """True if the reply holds less than was asked for."""
    next_line: int | None = None
    """Where to go on: pass it as `start_line`, with `next_offset` as `offset`."""
    next_offset: int | None = None


class RunOutputs(Model):
    code: str
    outputs: list[dict[str, Any]]
    """As in nbformat."""
    attachments: list[Attachment]
    summary_html: str | None


class ArtifactList(Page):
    artifacts: list[Attachment]


class SummarySection(Model):
    run_id: str
    description: str | None
    html: str


class SessionSummary(Page):
    sections: list[SummarySection]
