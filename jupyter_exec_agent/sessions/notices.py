"""A hook that tells an agent what happened in its session between its runs."""

from collections import deque

from ..models import Notice
from ..outputs.bounds import one_line
from ..outputs.terminal import fold
from ..record.records import SessionRecord
from ..runs.hooks import RunHook
from ..runs.live import LiveRun
from ..runs.outcome import RunOutcome
from ..runs.output.router import LATE_OUTPUT_CHARS, OutputRouter
from .kernel_slot import KernelSlot

# A notice names the latest few runs, and counts the rest.
_MAX_NAMED_RUNS = 3


class SessionNotices(RunHook):
    """Adds `fresh_kernel`, `human_activity` and `late_output` to an agent's runs."""

    def __init__(
        self, session: SessionRecord, env: dict[str, str], slot: KernelSlot, router: OutputRouter
    ) -> None:
        self._session = session
        self._slot = slot
        self._router = router
        # The values are never stored, so a restart of the server loses them.
        self._lost_env_names = [name for name in session.env_names if name not in env]
        self._kernel_loss_reason: str | None = None
        self._latest_person_runs: deque[str] = deque(maxlen=_MAX_NAMED_RUNS)
        self._person_run_count = 0

    async def before_run(self, run: LiveRun) -> list[Notice]:
        """These come at the start, so that a job has them while it runs."""
        if run.record.fresh_kernel and self._slot.loss_reason:
            self._kernel_loss_reason = self._slot.loss_reason
        if run.record.actor == "human":
            return []
        return self._take_fresh_kernel() + self._take_human_activity()

    async def after_run(self, run: LiveRun, outcome: RunOutcome) -> list[Notice]:
        if run.record.actor == "human":
            self._latest_person_runs.append(f"{run.id} ({outcome.status}): {run.record.first_line}")
            self._person_run_count += 1
            return []
        return self._take_late_output() + self._take_human_activity()

    def _take_fresh_kernel(self) -> list[Notice]:
        reason, self._kernel_loss_reason = self._kernel_loss_reason, None
        if reason is None or self._session.clean:
            return []
        message = f"This run has a new kernel, because {reason}. Earlier variables are gone."
        if self._lost_env_names:
            names = one_line(", ".join(self._lost_env_names))
            message += f" So are the session's own environment variables: {names}."
        return [Notice(code="fresh_kernel", message=message)]

    def _take_human_activity(self) -> list[Notice]:
        if not self._person_run_count:
            return []
        message = (
            f"A person ran {self._person_run_count} cell(s) in this session, so variables "
            f"may have changed. Latest: {'; '.join(self._latest_person_runs)}"
        )
        self._latest_person_runs.clear()
        self._person_run_count = 0
        return [Notice(code="human_activity", message=message)]

    def _take_late_output(self) -> list[Notice]:
        late_output = self._router.take_late_output()
        if not late_output:
            return []
        excerpts = "; ".join(
            f"{run_id}: {one_line(fold(text), LATE_OUTPUT_CHARS)!r}"
            for run_id, text in list(late_output.items())[-_MAX_NAMED_RUNS:]
        )
        message = f"{len(late_output)} run(s) had output after they ended. It is in their logs. "
        return [Notice(code="late_output", message=message + excerpts)]
