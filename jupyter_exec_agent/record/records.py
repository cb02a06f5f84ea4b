"""The stored format. A change to these models needs a default or a migration."""

import time
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue, PrivateAttr

from ..models import (
    Actor,
    Attachment,
    Isolation,
    Notice,
    RunError,
    RunStatus,
    Stream,
    ToolUse,
    Usage,
)
from ..models.base import now


class SessionRecord(BaseModel):
    session_id: str
    name: str | None
    language: str
    provider: str
    kernel_name: str
    remote: bool = False
    """Whether its kernel is on a gateway, or has a provisioner of its own."""
    isolation: Isolation
    cwd: str
    env_names: list[str] = []
    """The variables that the session was given. Their values are never stored."""
    clean: bool = False
    """Whether each run starts with nothing left from the one before."""
    closed: bool = False
    notebook_name: str
    kernelspec: dict[str, str] = {}
    environment: dict[str, JsonValue] = {}
    """The interpreter, its packages and the project's commit, when the session began."""
    created_at: datetime = Field(default_factory=now)


class LogTotals(BaseModel):
    lines: int = 0
    """Newlines in the file."""
    dropped_bytes: int = 0
    dropped_lines: int = 0
    size: int | None = None
    crc32: int | None = None
    """The file's size and checksum. Rows that 0.1.0 wrote have neither."""


class OutputRecord(BaseModel):
    """A rich output. It comes after the first `at` bytes of the stdout log."""

    kind: Literal["display_data", "execute_result", "error"]
    at: int
    text: str = ""
    """What it adds to stdout."""
    node: dict[str, Any] | None = None
    """The nbformat output. If it is large, it is in the run's file `blob`."""
    blob: str | None = None
    display_id: str | None = None
    attachment: Attachment | None = None


class RunRecord(BaseModel):
    run_id: str
    session_id: str
    status: RunStatus = "queued"
    background: bool = False
    auto_promoted: bool = False
    description: str | None = None
    first_line: str
    language: str
    actor: Actor = "agent"
    user: str | None = None
    isolation: str
    cwd: str | None = None
    idempotency_key: str | None = None
    max_output_bytes: int
    created_at: datetime = Field(default_factory=now)
    started_at: datetime | None = None
    finished_at: datetime | None = None
    kernel_id: str | None = None
    fresh_kernel: bool = False
    """Whether this is the first run of its interpreter."""
    execution_count: int | None = None
    last_line: str = ""
    result: JsonValue = None
    error: RunError | None = None
    exit_code: int | None = None
    state_lost: bool = False
    notices: list[Notice] = []
    usage: Usage = Field(default_factory=Usage)
    tools: list[ToolUse] = []
    logs: dict[Stream, LogTotals] = {}
    outputs: list[OutputRecord] = []
    files: list[Attachment] = []
    """Attachments that the code wrote itself."""
    summaries: list[Literal["task", "session"]] = []
    """Which Markdown summaries the run's files hold."""
    checksums: dict[str, int] = {}
    """The CRC-32 of each large output and summary, by file name."""
    _started_tick: float | None = PrivateAttr(None)
    """When it started, by a clock that cannot be set. Known only to the process that ran it."""

    @property
    def terminal(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def attachments(self) -> list[Attachment]:
        return [output.attachment for output in self.outputs if output.attachment] + self.files

    @property
    def has_pending_outputs(self) -> bool:
        """Whether an output has arrived and is still to be written."""
        if any(notice.code == "record_incomplete" for notice in self.notices):
            return False  # the disk refused it, so it never will be
        return any(output.node is None and output.blob is None for output in self.outputs)

    @property
    def duration_ms(self) -> int | None:
        if self.started_at is None:
            return None
        elapsed = (self.finished_at or self._now()) - self.started_at
        return max(0, round(elapsed.total_seconds() * 1000))

    def mark_started(self) -> None:
        self.started_at, self._started_tick = now(), _tick()

    def mark_finished(self) -> None:
        self.finished_at = self._now()

    def _now(self) -> datetime:
        """The start plus the time that has passed, even if the system clock was set meanwhile."""
        if self.started_at is None or self._started_tick is None:
            return now()
        return self.started_at + timedelta(seconds=_tick() - self._started_tick)

    def notify(self, code: str, message: str) -> None:
        """Add a notice, in place of an earlier one with the same code."""
        others = [notice for notice in self.notices if notice.code != code]
        self.notices = [*others, Notice(code=code, message=message)]


def _tick() -> float:
    """Unlike `time.monotonic`, these clocks go on while the machine is suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
