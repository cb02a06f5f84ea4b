"""What the works run on: contenders and their folders, which end when the stage does."""

import contextlib
import signal
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from . import processes
from .contenders import ALL, Contender

Kind = TypeVar("Kind", bound=Contender)


class Stage(contextlib.ExitStack):
    @cached_property
    def everyone(self) -> list[Contender]:
        """Shared by the works that need no server of their own, as starting them is slow."""
        return self.start(ALL)

    def home(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="speed-", ignore_cleanup_errors=True)
        return Path(self.enter_context(folder))

    def start(self, kinds: Sequence[type[Kind]]) -> list[Kind]:
        started = [self.enter_context(contextlib.closing(kind(self.home()))) for kind in kinds]
        for contender in started:
            contender.wait_until_up()
        processes.settle()
        return started


class OutOfTime(Exception):
    pass


@contextlib.contextmanager
def time_limit(secs: float) -> Iterator[None]:
    """A socket's timeout would not do: it never passes while output trickles in."""

    def give_up(*_: object) -> None:
        raise OutOfTime(f"not done in {secs:g} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, secs)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
