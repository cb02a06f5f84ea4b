"""Tests drafts in a task's session. Each is an ordinary run, and so a cell."""

import re
from importlib import resources
from typing import NamedTuple

from ..errors import DeniedPattern
from ..models import Stream
from ..outputs.bounds import head_and_tail, one_line
from ..record.logs import Transcript
from ..record.records import RunRecord
from ..record.store import Store
from ..record.tasks import TaskRecord
from ..runs.state import LiveRun, Request, Stop
from ..sessions.manager import SessionManager
from ..sessions.session import Session
from ..settings import ExecAgentSettings
from .drafts import Draft, parse
from .ending import Ending, cut_short
from .harness import count_tests

_REPORT_BYTES: dict[Stream, int] = {"stderr": 1000, "stdout": 3000}
# IPython strips prompts and blank lines' spaces from a cell, even within a string.
_ALTERED_BY_IPYTHON = re.compile(r"^[ \t]*(>>>|In \[|\[(nav|ins)\]|[ \t]$)", re.MULTILINE)
_SPARE_SECS = 30  # `check` keeps the time itself, which saves the counts so far


class Outcome(NamedTuple):
    passed: int
    failed: int
    report: str
    run_id: str | None

    @property
    def success(self) -> bool:
        return self.passed > 0 and self.failed == 0


def literal(text: str) -> str:
    """A Python string of a newline, which `check` drops, and the text."""
    is_plain = text.replace("\n", "").replace("\t", "").isprintable() and text.endswith("\n")
    if is_plain and not _ALTERED_BY_IPYTHON.search(text):
        for quotes in ("'''", '"""'):
            if quotes not in text:
                return f"r{quotes}\n{text}{quotes}"
    lines = (f"    {line!r}\n" for line in f"\n{text}".splitlines(keepends=True))
    return f"(\n{''.join(lines)})"


def _planned(draft: Draft) -> int:
    try:
        return max(1, count_tests(parse(draft.tests)))
    except SyntaxError:
        return 1


def _set_up() -> str:
    files = resources.files(__package__)
    check, harness = ((files / name).read_text("utf-8") for name in ("check.py", "harness.py"))
    return check.replace('HARNESS = ""\n\n', "") + f"\n\nHARNESS = {literal(harness)}\n"


_SET_UP = _set_up()


class TestRunner:
    def __init__(
        self,
        sessions: SessionManager,
        store: Store,
        settings: ExecAgentSettings,
        session: Session,
        task: TaskRecord,
    ) -> None:
        self._sessions, self._session, self._task = sessions, session, task
        self._store, self._settings = store, settings
        self._prepared: object = None
        self._run: LiveRun | None = None

    async def prepare(self) -> None:
        """Define `check` in the kernel."""
        description = one_line(f"Set up the tests of the task: {self._task.task}", 300)
        record = await self._perform(_SET_UP, description)
        if record.error:
            raise Ending(
                "failed",
                "harness_unavailable",
                f"The tests cannot be run. {record.error.type}: {record.error.message}",
                "The kernel needs Python with pytest 8.4 or later.",
            )
        self._prepared = self._session.slot.ready

    async def test(self, draft: Draft, description: str) -> Outcome:
        cell = (
            f"code = {literal(draft.code)}\n\ntests = {literal(draft.tests)}\n\n"
            f"counts = check(code, tests, timeout_secs={self._task.test_timeout_secs:g})\n"
            'assert counts["passed"] and not counts["failed"], counts'
        )
        kernel = self._session.slot.ready
        if self._session.record.clean:
            cell = f"{_SET_UP}\n{cell}"
        elif kernel is None or kernel is not self._prepared:
            await self.prepare()
        try:
            record = await self._perform(cell, description)
        except DeniedPattern as refusal:
            return Outcome(0, _planned(draft), refusal.message, None)
        report = "\n".join(filter(None, (self._read(record, stream) for stream in _REPORT_BYTES)))
        error = record.error
        match record.result:
            case {"passed": int(passed), "failed": int(failed)} if (
                error is None or error.type == "AssertionError"
            ):
                return Outcome(passed, failed, report, record.run_id)
        # The run was stopped at a limit, or lost its kernel.
        cause = f"{error.type}: {error.message}" if error else "The tests gave no counts."
        return Outcome(0, _planned(draft), f"{report}\n{cause}".strip(), record.run_id)

    async def clear(self, reason: str) -> None:
        """Stop our run. Unless somebody else is using the kernel, give up its slot."""
        if self._run and not self._run.done.is_set():
            self._run.ask_to_stop(Stop("cancelled", "Cancelled", reason))
            await self._run.done.wait()
        if not self._session.runs and not self._session.record.closed:
            self._session.stop_kernel("the session's task had ended")
            await self._session.slot.closed()

    async def _perform(self, code: str, description: str) -> RunRecord:
        settings = self._settings
        request = Request(
            code,
            description=description,
            user=self._task.user,
            timeout_secs=min(self._task.test_timeout_secs + _SPARE_SECS, settings.max_wall_secs),
            result_variable="counts",
        )
        record, self._run = await self._sessions.submit(self._session, request)
        if self._run:
            await self._run.done.wait()
        if record.status == "cancelled":
            message = record.error.message if record.error else "The run was cancelled."
            raise cut_short("cancelled", "cancelled", message)
        return record

    def _read(self, record: RunRecord, stream: Stream) -> str:
        folder = self._store.files_of(record.session_id, record.run_id)
        log = Transcript(folder, record, stream)
        text, _ = head_and_tail(
            log.read, log.size, _REPORT_BYTES[stream], lambda size, _: f"[{size:,} bytes omitted]"
        )
        return text.strip()
