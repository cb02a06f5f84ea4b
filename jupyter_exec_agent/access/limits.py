"""Keeps agents from wearing the person down with requests."""

from collections import Counter, deque
from collections.abc import Iterable

from ..clock import Clock
from ..errors import TooManyRequests

MAX_A_MINUTE = 10
MAX_A_MINUTE_IN_ALL = 120
MAX_PENDING = 5
MAX_PENDING_IN_ALL = 50
_WINDOW_SECS = 60


class RequestLimiter:
    """Limits new requests, for each session and for the server. One sent again is not new."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._recent: deque[tuple[float, str]] = deque()

    def count(self, session_id: str) -> None:
        """Call this before any work is done on a request, such as looking up its hosts."""
        while self._recent and self._recent[0][0] <= self._clock() - _WINDOW_SECS:
            self._recent.popleft()
        own = sum(asker == session_id for _, asker in self._recent)
        if own >= MAX_A_MINUTE or len(self._recent) >= MAX_A_MINUTE_IN_ALL:
            raise TooManyRequests(
                "Access has been asked for too often in the last minute.",
                "Wait a minute, and put all that you need in one request.",
            )
        self._recent.append((self._clock(), session_id))

    def check_room(self, session_id: str, sessions_of_pending: Iterable[str]) -> None:
        pending = Counter(sessions_of_pending)
        if pending[session_id] >= MAX_PENDING or pending.total() >= MAX_PENDING_IN_ALL:
            raise TooManyRequests(
                "Too many requests are waiting for the person already.",
                "Wait for their answers, and put all that you need in one request.",
            )
