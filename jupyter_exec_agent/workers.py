"""Threads for file work that can take long: searching, hashing and copying.

asyncio's default pool has only a few threads, and starting a kernel or watching its limits needs
one of them. Bulk work therefore has pools of its own, and cannot hold up anything outside them.
"""

import asyncio
import contextlib
import gc
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 16
# More busy threads than this would mostly take the interpreter lock from the event loop.
_RUNNING_AT_ONCE = 2
_TIME_SLICE_SECS = 0.05
_SWITCH_INTERVAL_SECS = 0.0005


class WorkCancelled(BaseException):
    """Unwinds a cancelled job. Like `asyncio.CancelledError`, it passes `except Exception`."""


class WorkerPool:
    """A bounded set of threads whose jobs can be cancelled.

    A job starts at once if a thread is free. A job that outlasts one time slice takes turns with
    the other long jobs, so a quick one does not wait for slow ones to finish. Both cancelling and
    taking turns happen where the job calls `check_cancelled`.
    """

    def __init__(self, name: str) -> None:
        self._executor = ThreadPoolExecutor(_THREADS, thread_name_prefix=f"exec-agent-{name}")
        self._turns = _FairSemaphore()

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function in a thread. If the caller is cancelled, the job ends before it does."""
        job = _Job(self._turns)
        submitted = self._executor.submit(job.run, lambda: function(*args, **kwargs))
        future = asyncio.wrap_future(submitted)
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError:
            job.cancel()
            future.add_done_callback(_ignore_exception)
            if not submitted.cancel():  # it has started, and may be using the caller's files
                await asyncio.wait([future])
            raise
        return future.result()


class ShieldedTasks:
    """Work that a caller who hangs up must not leave half done."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(_ignore_exception)
        return await asyncio.shield(task)

    async def wait(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)


def favour_event_loop() -> None:
    """Shorten two of Python's own pauses. Both changes apply to the whole process."""
    # A full garbage collection would search every imported module again, for a fifth of a second.
    gc.freeze()
    # After each system call, the event loop waits this long for a busy thread to give up the
    # interpreter lock. At Python's 5 ms, a small run would take a third of a second.
    sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_INTERVAL_SECS))


def check_cancelled() -> None:
    """Call this often in a long job. Outside a `WorkerPool` it does nothing."""
    job: _Job | None = getattr(_thread_state, "job", None)
    if job:
        job.check()


def cancellable(items: Iterable[T]) -> Iterator[T]:
    """The same items, with a `check_cancelled` before each."""
    for item in items:
        check_cancelled()
        yield item


class _FairSemaphore:
    """First in, first out. With the standard one, a thread can release and win again at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tickets: deque[threading.Event] = deque()

    def join(self) -> threading.Event:
        """Join the queue. The returned ticket is set when its turn has come."""
        ticket = threading.Event()
        with self._lock:
            self._tickets.append(ticket)
            self._admit()
        return ticket

    def leave(self, ticket: threading.Event) -> None:
        with self._lock:
            self._tickets.remove(ticket)
            self._admit()

    def _admit(self) -> None:
        for position in range(min(_RUNNING_AT_ONCE, len(self._tickets))):
            self._tickets[position].set()


class _Job:
    """One call in a pool's thread: whether it is cancelled, and when its time slice ends."""

    def __init__(self, turns: _FairSemaphore) -> None:
        self._turns = turns
        self._ticket: threading.Event | None = None
        self._slice_ends = 0.0
        self._cancelled = False

    def run(self, function: Callable[[], T]) -> T:
        _thread_state.job = self
        self._slice_ends = time.monotonic() + _TIME_SLICE_SECS
        try:
            return function()
        finally:
            _thread_state.job = None
            self._give_up_turn()

    def cancel(self) -> None:
        self._cancelled = True

    def check(self) -> None:
        """Wait for another turn if the time slice is over. Raise if the job is cancelled."""
        if time.monotonic() > self._slice_ends:
            self._give_up_turn()
            self._ticket = self._turns.join()
            while not self._cancelled and not self._ticket.wait(_TIME_SLICE_SECS):
                pass
            self._slice_ends = time.monotonic() + _TIME_SLICE_SECS
        if self._cancelled:
            raise WorkCancelled

    def _give_up_turn(self) -> None:
        if self._ticket:
            self._turns.leave(self._ticket)
            self._ticket = None


def _ignore_exception(future: asyncio.Future[T]) -> None:
    """Otherwise asyncio logs that nobody retrieved the exception."""
    with contextlib.suppress(asyncio.CancelledError):
        future.exception()


_thread_state = threading.local()

SEARCH = WorkerPool("search")
"""Globs, and searches in files and logs."""
FILES = WorkerPool("files")
"""Reading, writing and deleting files for a caller; exports and verification."""
HISTORY = WorkerPool("history")
"""Storing, checking and removing checkpoints and file history."""
RUN_OUTPUTS = WorkerPool("outputs")
"""Saving and hashing what runs produce, and writing their notebooks. No other call shares it."""
INSTALL = WorkerPool("install")
"""Installing and removing packages."""
