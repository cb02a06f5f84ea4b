"""Runs and what they produce."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, JsonValue

from .base import Model, Page
from .cells import CellOrigin
from .changes import Change, FileAction

RunStatus = Literal["queued", "running", "completed", "failed", "timeout", "cancelled"]
Actor = Literal["agent", "human"]
Stream = Literal["stdout", "stderr"]

_SAME_START_CHARS = 30


class Attachment(Model):
    """A file that a run produced, such as a plot or a large output."""

    path: str
    mime: str
    size_bytes: int
    sha256: str
    run_id: str
    summary: str
    """One line: an image's size, a chart's title, axes and series, a table's shape."""
    same_as: str | None = None
    """The path of an earlier attachment of the run that shows the same picture."""


class Notice(Model):
    """A warning or a hint about a run, with a code that programs can test."""

    code: str
    message: str


class RunError(Model):
    """Why a run did not complete: an exception in its code, or what stopped it."""

    type: str
    message: str
    traceback: str = ""

    def as_text(self) -> str:
        """The traceback, with the type and the message once."""
        headline = f"{self.type}: {self.message}"
        starts_with_message = len(self.message) >= _SAME_START_CHARS and self.traceback.startswith(
            self.message[:_SAME_START_CHARS]
        )
        if headline in self.traceback or starts_with_message:  # R's traceback starts with it
            return self.traceback
        # A traceback has a shorter form of a long message, which the message replaces.
        frames, found, rest = f"\n{self.traceback}".partition(f"\n{headline[:_SAME_START_CHARS]}")
        if found:
            _, caused_by, cause = rest.rpartition("\nCaused by ")
            return f"{frames}\n{headline}{caused_by and caused_by + cause}".lstrip("\n")
        return f"{self.traceback}\n{headline}".lstrip("\n")


class Truncation(Model):
    """The full size of a stream that was cut short in a reply, and how much was left out."""

    total_bytes: int
    total_lines: int
    omitted_bytes: int


class Usage(Model):
    """The CPU time and memory that a run used. Null where it was not measured."""

    cpu_ms: int | None = None
    peak_memory_bytes: int | None = None


class Status(Model):
    """A run's status and timing, without its output."""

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
    progress: float | None = None
    """A percentage, while it runs and shows a tqdm bar or a line such as `progress: 40%`."""
    attachment_count: int
    tool_call_count: int
    error: RunError | None = None
    """Why it did not complete. Only a Run has the traceback."""
    is_restore: bool = False
    """True if it ran no code, but restored a checkpoint or began a fork."""
    undone_by: str | None = None
    """The restore that took back what this run did to the variables."""
    hosts: list[str] = Field(default_factory=list)
    """Each granted `name:port` that its code reached. At most 100."""
    file_action: FileAction | None = None
    """Set if it ran no code, but changed a file or a notebook, or restored files alone."""
    cell: CellOrigin | None = None
    """Set if it ran a cell of a person's notebook."""
    change_count: int = 0
    """How many files it changed. It is known once the run has ended."""
    code: str | None = None
    """Only in a list that was asked for `with_code`. Long code loses its middle."""


class Run(Status):
    """A run with its output, bounded to fit a reply."""

    stdout: str
    stderr: str
    truncated: dict[Stream, Truncation]
    result: JsonValue
    """The last expression's value: JSON if it is plain data that fits, otherwise bounded text."""
    error: RunError | None
    exit_code: int | None
    attachments: list[Attachment]
    """As many as fit in the reply. `execution_artifact_list` lists all `attachment_count`."""
    summaries: list[Literal["task", "session"]]
    """The Markdown summaries that were collected."""
    notices: list[Notice]
    state_lost: bool
    """True if the interpreter exited during this run, so its variables are gone."""
    auto_promoted: bool
    """True if the run outlasted `wait_secs` and continued as a job."""
    usage: Usage
    changes: list[Change] = Field(default_factory=list)
    """The first 20 of `change_count`. Attachments and caches are not changes."""
    cursor: str = ""
    """Pass it to `execution_job_result` as `since`, to get only the output that comes later."""


class PythonResult(Model):
    """The reply of `execute_python`."""

    output: str
    """Standard output, standard error and, if `result` is null, the last expression's value."""
    result: JsonValue
    """The variable `result`, if this run assigned it."""
    error: str | None
    run_id: str
    session_id: str
    status: RunStatus
    attachments: list[Attachment]
    notices: list[Notice]
    cursor: str = ""
    changes: list[Change] = Field(default_factory=list)
    change_count: int = 0
    """These three are as in a Run."""


class RunList(Page):
    """A page of runs."""

    runs: list[Status]


class FoundRun(Status):
    """A run that a search found."""

    session_name: str | None
    matching_line: str | None
    """The first line of the code that has a word of the query."""


class FoundRunList(Page):
    """A page of runs, across sessions."""

    runs: list[FoundRun]


class JobList(Page):
    """A page of jobs."""

    jobs: list[Status]


class Cancellation(Model):
    """Whether any run of a session was cancelled, and the run that was active."""

    cancelled: bool
    run: Run | None


class LogPage(Model):
    """A range of lines from a log or a text file."""

    text: str
    start_line: int
    end_line: int
    total_lines: int
    truncated: bool
    """True if the reply holds less than was asked for."""
    next_line: int | None = None
    """To read on, pass this as `start_line` and `next_offset` as `offset`."""
    next_offset: int | None = None
    start_offset: int | None = None
    """With `from_end`: how many bytes of the first line are left out."""
    hint: str | None = None
    """Where to look, if a run's stream has nothing to show and its other stream has text."""


class OutputView(Model):
    """How a front end shows an output whose own formats would not do."""

    index: int
    """Its position in `outputs`."""
    attachment: Attachment | None
    """The file to show in its place. Null if it only loads a library, and is to be left out."""


class MissingVariable(Model):
    """A variable that could not be saved or loaded. A name in brackets is other state."""

    name: str
    reason: str
    run_id: str | None
    """The run that last assigned it."""
    kept: bool = False
    """True if a restore found it still in the kernel. It is then as it is now, not as it was."""


class RestoredState(Model):
    """What a restore brought back."""

    after_run_id: str | None
    """The variables became as they were after this run. Null: as in a new kernel."""
    missing: list[MissingVariable]
    from_notebook: str | None = None
    """If set, it only added copies of `names` from this notebook's kernel."""
    names: list[str] = Field(default_factory=list)


class RunOutputs(Model):
    """A run's code and outputs, in the form that a notebook stores."""

    code: str
    outputs: list[dict[str, Any]]
    """Output objects in nbformat."""
    attachments: list[Attachment]
    summary_html: str | None
    views: list[OutputView] = Field(default_factory=list)
    restored: RestoredState | None = None
    """Only for a restore that has taken effect."""


class ArtifactList(Page):
    """A page of attachments."""

    artifacts: list[Attachment]


class SummarySection(Model):
    """One run's section of the session summary."""

    run_id: str
    description: str | None
    html: str


class SessionSummary(Page):
    """A page of the session summary's sections."""

    sections: list[SummarySection]
