"""Tests drafts in a task's session. Each test is an ordinary run, and so a cell."""

from typing import NamedTuple

from ..errors import DeniedPattern
from ..models import Stream
from ..outputs.bounds import head_and_tail, one_line
from ..record.logs import Transcript
from ..record.records import RunRecord
from ..record.store import Store
from ..record.tasks import TaskRecord
from ..runs.live import LiveRun
from ..runs.request import RunRequest
from ..runs.state import Stop
from ..sessions.manager import SessionManager
from ..sessions.session import Session
from .cells import COUNTS_VARIABLE, SETUP_CELL, attempt_cell
from .drafts import Draft, parse
from .errors import TaskError, aborted
from .harness import count_tests

# How much of each stream the model is shown.
_OUTPUT_BYTES: dict[Stream, int] = {"stderr": 1000, "stdout": 3000}
_MAX_DESCRIPTION_LENGTH = 300
# The run's timeout is this much later than that of `check`, which reports the counts so far.
_TIMEOUT_MARGIN_SECS = 30


class TestReport(NamedTuple):
    """The result of running a draft's tests once."""

    passed: int
    failed: int
    output: str
    run_id: str | None
    """None if the cell was refused."""

    @property
    def success(self) -> bool:
        return self.passed > 0 and self.failed == 0


class TestRunner:
    """Submits one task's cells to its session, and reads their results."""

    def __init__(
        self,
        task: TaskRecord,
        session: Session,
        sessions: SessionManager,
        store: Store,
        max_wall_secs: float,
    ) -> None:
        self._task = task
        self._session = session
        self._sessions = sessions
        self._store = store
        self._run_timeout_secs = min(task.test_timeout_secs + _TIMEOUT_MARGIN_SECS, max_wall_secs)
        self._prepared_kernel: object = None
        self._latest_run: LiveRun | None = None

    async def prepare(self) -> None:
        """Define `check` in the kernel."""
        description = f"Set up the tests of the task: {self._task.task}"
        record = await self._run_cell(SETUP_CELL, one_line(description, _MAX_DESCRIPTION_LENGTH))
        if record.error:
            raise TaskError(
                "failed",
                "harness_unavailable",
                f"The tests cannot be run. {record.error.type}: {record.error.message}",
                "The kernel needs Python with pytest 8.4 or later.",
            )
        self._prepared_kernel = self._session.slot.ready_kernel

    async def test(self, draft: Draft, description: str) -> TestReport:
        cell = attempt_cell(draft, self._task.test_timeout_secs)
        kernel = self._session.slot.ready_kernel
        if self._session.record.clean:  # every run gets a new kernel
            cell = f"{SETUP_CELL}\n{cell}"
        elif kernel is None or kernel is not self._prepared_kernel:
            await self.prepare()
        try:
            record = await self._run_cell(cell, description)
        except DeniedPattern as refusal:
            return TestReport(0, _expected_test_count(draft), refusal.message, None)
        return self._report(draft, record)

    async def close(self, reason: str) -> None:
        """Cancel the task's run, and stop the kernel unless somebody else is using it."""
        run = self._latest_run
        if run and not run.done.is_set():
            run.ask_to_stop(Stop("cancelled", "Cancelled", reason))
            await run.done.wait()
        if not self._session.runs and not self._session.record.closed:
            self._session.stop_kernel("the session's task had ended")
            await self._session.slot.wait_closed()

    async def _run_cell(self, code: str, description: str) -> RunRecord:
        request = RunRequest(
            code,
            description=description,
            user=self._task.user,
            timeout_secs=self._run_timeout_secs,
            result_variable=COUNTS_VARIABLE,
        )
        record, self._latest_run = await self._sessions.submit(self._session, request)
        if self._latest_run:
            await self._latest_run.done.wait()
        if record.status == "cancelled":
            message = record.error.message if record.error else "The run was cancelled."
            raise aborted("cancelled", "cancelled", message)
        return record

    def _report(self, draft: Draft, record: RunRecord) -> TestReport:
        texts = [self._read_stream(record, stream) for stream in _OUTPUT_BYTES]
        output = "\n".join(text for text in texts if text)
        error = record.error
        # When a test fails, the cell's last line raises AssertionError.
        reached_last_line = error is None or error.type == "AssertionError"
        match record.result:
            case {"passed": int(passed), "failed": int(failed)} if reached_last_line:
                return TestReport(passed, failed, output, record.run_id)
        # The run was stopped at a limit, or lost its kernel.
        cause = f"{error.type}: {error.message}" if error else "The tests gave no counts."
        output = f"{output}\n{cause}".strip()
        return TestReport(0, _expected_test_count(draft), output, record.run_id)

    def _read_stream(self, record: RunRecord, stream: Stream) -> str:
        folder = self._store.files_of(record.session_id, record.run_id)
        log = Transcript(folder, record, stream)
        text, _ = head_and_tail(
            log.read, log.size, _OUTPUT_BYTES[stream], lambda size, _: f"[{size:,} bytes omitted]"
        )
        return text.strip()


def _expected_test_count(draft: Draft) -> int:
    """How many tests count as failed when the harness gives no counts: at least one."""
    try:
        return max(1, count_tests(parse(draft.tests)))
    except SyntaxError:
        return 1
