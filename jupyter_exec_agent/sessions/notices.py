"""A hook that tells an agent what happened in its session between its runs."""

from collections import deque

from ..checkpoints.wording import describe_missing
from ..models import Notice
from ..outputs.bounds import one_line
from ..outputs.terminal import fold
from ..record.records import RestoreRecord, SessionRecord
from ..runs.hooks import RunHook
from ..runs.live import LiveRun
from ..runs.outcome import RunOutcome
from ..runs.output.router import LATE_OUTPUT_CHARS, OutputRouter
from .kernel_slot import KernelSlot

# A notice names the latest few runs, and counts the rest.
_MAX_NAMED_RUNS = 3


class SessionNotices(RunHook):
    """Adds `fresh_kernel`, `human_activity` and `late_output` to an agent's runs.

    A restore also gets `not_restored`.
    """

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
        self._other_activity: deque[str] = deque(maxlen=_MAX_NAMED_RUNS)

    def tell(self, what_a_person_did: str) -> None:
        """A sentence for the agent's next `human_activity`."""
        self._other_activity.append(what_a_person_did)

    async def before_run(self, run: LiveRun) -> list[Notice]:
        """These come at the start, so that a job has them while it runs."""
        if run.record.fresh_kernel and self._slot.loss_reason:
            self._kernel_loss_reason = self._slot.loss_reason
        restore = run.record.restore
        if run.record.actor == "human" or (restore and not restore.from_notebook):
            return []
        return self._take_fresh_kernel() + self._take_human_activity()

    async def after_run(self, run: LiveRun, outcome: RunOutcome) -> list[Notice]:
        if run.record.restore and not run.record.restore.from_notebook:
            return self._after_restore(run, run.record.restore)
        if run.record.actor == "human":
            self._latest_person_runs.append(f"{run.id} ({outcome.status}): {run.record.first_line}")
            self._person_run_count += 1
            return []
        return self._take_late_output() + self._take_human_activity()

    def _after_restore(self, run: LiveRun, restore: RestoreRecord) -> list[Notice]:
        """One that failed gives the caller only an error, so all notices wait for the next run."""
        if not restore.is_done:
            return []
        notices = []
        if lacking := describe_missing(restore.missing):
            notices.append(Notice(code="not_restored", message=lacking))
        if run.record.actor == "agent":
            notices += self._take_human_activity()
        elif not restore.for_access:  # a notice on the access tells of that
            state = restore.after_run_id
            when = f"as they were after {state}" if state else "as in a new kernel"
            what = "forked this session from another" if restore.fork_of else "restored a state"
            self.tell(f"A person {what} ({run.id}), so the variables are {when}. {lacking}".strip())
        has_new_kernel = self._kernel_loss_reason or restore.fork_of
        self._kernel_loss_reason = None
        if has_new_kernel and self._lost_env_names:
            names = one_line(", ".join(self._lost_env_names))
            message = f"The kernel is new, and lacks the session's environment variables: {names}."
            notices.append(Notice(code="fresh_kernel", message=message))
        return notices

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
        sentences = list(self._other_activity)
        if self._person_run_count:
            sentences.append(
                f"A person ran {self._person_run_count} cell(s) in this session, so variables "
                f"may have changed. Latest: {'; '.join(self._latest_person_runs)}"
            )
        self._other_activity.clear()
        self._latest_person_runs.clear()
        self._person_run_count = 0
        return [Notice(code="human_activity", message=" ".join(sentences))] if sentences else []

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
