"""A hook that notices when an agent repeats the same runs with the same results."""

from collections import deque

from ..models import Notice
from ..runs.hooks import RunHook
from ..runs.live import LiveRun
from ..runs.outcome import RunOutcome

_MAX_CYCLE_LENGTH = 3
_REPETITIONS = 3


class LoopDetector(RunHook):
    """Adds `doom_loop` when one run, or a cycle of a few, has come round a third time."""

    def __init__(self) -> None:
        self._fingerprints: deque[int] = deque(maxlen=_MAX_CYCLE_LENGTH * _REPETITIONS)

    async def after_run(self, run: LiveRun, outcome: RunOutcome) -> list[Notice]:
        if run.record.actor == "human" or run.kernel is None:
            return []
        self._fingerprints.append(_fingerprint(run, outcome))
        length = repeating_cycle_length(list(self._fingerprints))
        if length is None:
            return []
        subject = "This code has" if length == 1 else f"The last {length} runs have"
        message = (
            f"{subject} given the same outcome {_REPETITIONS} times in a row. Change the approach "
            "or ask the user. To wait for something, start a job and use wait_secs."
        )
        return [Notice(code="doom_loop", message=message)]


def repeating_cycle_length(history: list[int]) -> int | None:
    """The length of the shortest cycle that the history ends by repeating."""
    for length in range(1, _MAX_CYCLE_LENGTH + 1):
        if history[-length * _REPETITIONS :] == history[-length:] * _REPETITIONS:
            return length
    return None


def _fingerprint(run: LiveRun, outcome: RunOutcome) -> int:
    message = outcome.error.message if outcome.error else ""
    output = (run.log_tail("stdout"), run.log_tail("stderr"))
    return hash((run.request.code, outcome.status, message, str(outcome.result), output))
