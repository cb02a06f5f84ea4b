"""Notices when an agent goes in circles."""

from collections import deque

_LONGEST_CYCLE, _TIMES = 3, 3


class LoopDetector:
    def __init__(self) -> None:
        self._recent: deque[int] = deque(maxlen=_LONGEST_CYCLE * _TIMES)

    def note(self, fingerprint: int) -> str | None:
        """Take a run's code and outcome. Returns advice if they have come round a third time."""
        self._recent.append(fingerprint)
        recent = list(self._recent)
        for length in range(1, _LONGEST_CYCLE + 1):
            if recent[-length * _TIMES :] == recent[-length:] * _TIMES:
                what = "This code has" if length == 1 else f"The last {length} runs have"
                return (
                    f"{what} given the same outcome {_TIMES} times in a row. Change the approach "
                    "or ask the user. To wait for something, start a job and use wait_secs."
                )
        return None
