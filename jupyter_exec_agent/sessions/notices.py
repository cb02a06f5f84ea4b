"""The notices that tell an agent what it could not see for itself."""

from collections import deque

from ..models import Notice
from ..outputs.bounds import one_line
from ..record.records import RunRecord, SessionRecord
from ..runs.host import Host
from ..runs.state import LiveRun
from .hints.session import SessionHints
from .loop_detector import LoopDetector


class SessionNotices:
    def __init__(self, host: Host, session: SessionRecord, env: dict[str, str]) -> None:
        self._host, self._session = host, session
        self._forgotten = [name for name in session.env_names if name not in env]
        self._repeats = LoopDetector()
        self._hints = SessionHints(host, session)
        self._by_person: deque[str] = deque(maxlen=3)
        self._by_person_count = 0
        self._replaced_because: str | None = None

    def kernel_replaced(self, reason: str) -> None:
        self._replaced_because = reason

    def person_ran(self, record: RunRecord) -> None:
        self._by_person.append(f"{record.run_id} ({record.status}): {record.first_line}")
        self._by_person_count += 1

    def before(self, record: RunRecord) -> None:
        """For an agent's run as it starts, so that a job has these while it runs."""
        if self._replaced_because and not self._session.clean:
            message = f"This run has a new kernel, because {self._replaced_because}. "
            message += "Earlier variables are gone."
            if self._forgotten:
                names = one_line(", ".join(self._forgotten))
                message += f" So are the session's own environment variables: {names}."
            record.notify("fresh_kernel", message)
        self._replaced_because = None
        self._tell_of_person(record)

    def after(self, run: LiveRun, late: Notice | None) -> None:
        """For an agent's run that has its final status."""
        record, capture = run.record, run.capture
        if run.report.get("exited"):
            record.notify(
                "exited", "The code called exit(), so the rest did not run. The session goes on."
            )
        if late:
            record.notices.append(late)
        self._tell_of_person(record)
        stderr, message = capture.tail("stderr"), record.error.message if record.error else ""
        self._explain(run, stderr, message)
        outcome = (record.status, message, str(record.result), capture.tail("stdout"), stderr)
        if run.kernel and (advice := self._repeats.note(hash((run.request.code, outcome)))):
            record.notify("doom_loop", advice)

    def _tell_of_person(self, record: RunRecord) -> None:
        if self._by_person:
            record.notify(
                "human_activity",
                f"A person ran {self._by_person_count} cell(s) in this session, so variables "
                f"may have changed. Latest: {'; '.join(self._by_person)}",
            )
            self._by_person.clear()
            self._by_person_count = 0

    def _explain(self, run: LiveRun, stderr: str, message: str) -> None:
        """Add `sandbox_denied` and `hint`, where the run's trouble has a known cause."""
        record, denied = run.record, None
        traceback = "\n".join(
            line
            for output in record.outputs
            if output.kind == "error" and output.node
            for line in output.node["traceback"]
        )
        if record.status == "failed" or "Read-only file system" in stderr:  # a shell goes on
            failure = f"{stderr}\n{traceback}\n{message}"
            denied = self._host.kernel_factory.confinement.explain(failure, self._session.isolation)
        if denied:
            record.notices.append(denied)
        if hint := self._hints.hint_for(run, stderr, traceback, is_denied=denied is not None):
            record.notify("hint", hint)
