"""A hook that tells an agent how a job ended, if it goes on without having fetched the result."""

from collections.abc import Callable

from ..models import Notice
from ..outputs.bounds import one_line
from ..record.records import RunRecord
from ..runs.hooks import RunHook
from ..runs.live import LiveRun
from ..runs.outcome import RunOutcome

_MAX_NAMED_JOBS = 3
_MAX_ERROR_CHARS = 300


class JobNotices(RunHook):
    """Adds `job_ended` to the agent's next run."""

    def __init__(
        self, find_run: Callable[[str], RunRecord | None], last_job_id: str | None
    ) -> None:
        """`last_job_id` is of a job that was the agent's last run before the server restarted."""
        self._find_run = find_run
        self._ended_job_ids = [last_job_id] if last_job_id else []

    async def before_run(self, run: LiveRun) -> list[Notice]:
        if run.record.actor == "human":
            return []
        ended, self._ended_job_ids = self._ended_job_ids, []
        jobs = [job for job in map(self._find_run, ended) if job and job.is_unfetched]
        if not jobs:
            return []
        return [Notice(code="job_ended", message=" ".join(map(_describe, jobs)))]

    async def after_run(self, run: LiveRun, outcome: RunOutcome) -> list[Notice]:
        if run.record.background:
            self._ended_job_ids = [*self._ended_job_ids, run.id][-_MAX_NAMED_JOBS:]
        return []


def _describe(job: RunRecord) -> str:
    text = f"Job {job.run_id} ({one_line(job.description or job.first_line, 80)}): {job.status}."
    if job.error:
        error = one_line(f"{job.error.type}: {job.error.message}", _MAX_ERROR_CHARS)
        text += f" {error.rstrip('.')}."
    return f"{text} You have not fetched it with execution_job_result."
