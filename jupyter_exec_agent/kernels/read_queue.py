"""Shares the event loop among kernels' sockets, so that no number of floods can stall it."""

import asyncio
import time
import weakref
from collections.abc import Callable

Reader = Callable[[float], bool]
"""Reads a socket for about this many seconds, and tells whether there may be more."""

_TURN_SECS = 0.0005
"""Enough for all the messages of a small run, which so waits for one round at most."""
_SLICE_SECS = 0.003
"""How long all readers together go on before the event loop gets to do other work."""


class ReadQueue:
    """The sockets of one event loop that may have messages. They are read in turns."""

    def __init__(self) -> None:
        self._waiting: dict[Reader, None] = {}  # an ordered set
        self._is_scheduled = False

    @staticmethod
    def of_running_loop() -> "ReadQueue":
        return _queues.setdefault(asyncio.get_running_loop(), ReadQueue())

    def add(self, reader: Reader) -> None:
        self._waiting[reader] = None
        self._schedule()

    def read_now(self, reader: Reader) -> None:
        """Like `add`, but without delay if no other socket waits."""
        if self._waiting or reader(_TURN_SECS):
            self.add(reader)

    def _schedule(self) -> None:
        if self._waiting and not self._is_scheduled:
            self._is_scheduled = True
            asyncio.get_running_loop().call_soon(self._read_for_a_slice)

    def _read_for_a_slice(self) -> None:
        deadline = time.monotonic() + _SLICE_SECS
        try:
            while self._waiting and time.monotonic() < deadline:
                reader = next(iter(self._waiting))
                del self._waiting[reader]
                if reader(_TURN_SECS):
                    self._waiting[reader] = None
        finally:
            self._is_scheduled = False
            self._schedule()


_queues = weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, ReadQueue]()
