"""A time limit for blocking calls in the main thread."""

import contextlib
import signal
from collections.abc import Iterator


class TimeLimitExceeded(Exception):
    """The block under `time_limit` took too long."""


@contextlib.contextmanager
def time_limit(secs: float) -> Iterator[None]:
    """A socket's timeout would not do: it never expires while output trickles in."""

    def give_up(*_: object) -> None:
        raise TimeLimitExceeded(f"not done in {secs:g} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, secs)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
