"""Ends a save when a run arrives, and a variable's pickling when it hangs or grows too much."""

from __future__ import annotations

import contextlib
import mmap
import select
import signal
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

STALL_SECS = 5
_TICK_SECS = 0.02
# An exception from a signal can land anywhere in a library's code. So the pickler first gets this
# long to reach a point where it can stop by itself.
_PATIENCE_SECS = 0.03
_MIN_GROWTH_BYTES = 32 * 2**20
_USUAL_GROWTH_BYTES = 256 * 2**20
_SEND_BUFFER_BYTES = 2**21


class Stopped(BaseException):
    """The save must give way."""

    def __init__(self, stalled_secs: float = 0) -> None:
        self.stalled_secs = stalled_secs
        """How long the pickler had been stuck in one object, if it was."""


class TooCostly(BaseException):
    """One variable must be left out. The message says why."""


class SaveGuard:
    """The connection for one save, and a thread that watches it and the main thread's progress.

    The server stops a save by closing the connection.
    """

    def __init__(self, max_memory_bytes: int) -> None:
        self._max_memory_bytes = max_memory_bytes
        self._socket = socket.socket(socket.AF_UNIX)
        self._stop_requested_at: float | None = None
        self._progress_at = time.monotonic()
        self._is_pickling = False
        self._has_signalled = False
        self._has_ended = threading.Event()
        self._next_memory_check = 0.0
        self._memory_ceiling = 0

    @contextlib.contextmanager
    def connected(self, path: str) -> Iterator[None]:
        """It takes over SIGINT. The caller puts its own handler back."""
        signal.signal(signal.SIGINT, self._on_interrupt)
        with self._socket:
            self._socket.settimeout(None)  # whatever default the code has set
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
            try:
                self._socket.connect(path)
            except (FileNotFoundError, ConnectionError):  # the server has already moved on
                raise Stopped from None
            watcher = threading.Thread(target=self._watch, name="checkpoint", daemon=True)
            watcher.start()
            try:
                self.measure_memory_anew()
                yield
            finally:
                self._has_ended.set()
                with contextlib.suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
                watcher.join()

    @contextlib.contextmanager
    def pickling(self) -> Iterator[None]:
        """Around code that may call the user's, which is all that a signal may interrupt."""
        self.check()
        self._is_pickling = True
        try:
            yield
        finally:
            self._is_pickling = False

    def stop(self) -> None:
        """Any thread may call this."""
        self._stop_requested_at = self._stop_requested_at or time.monotonic()

    def check(self) -> None:
        """Call this at each sign of progress."""
        now = self._progress_at = time.monotonic()
        if self._stop_requested_at:
            raise Stopped
        if self._is_pickling and now > self._next_memory_check:
            self._next_memory_check = now + _TICK_SECS
            if _anonymous_memory_bytes() > self._memory_ceiling:
                raise TooCostly("pickling it takes too much memory")

    def measure_memory_anew(self) -> None:
        """Pickling may add less than the kernel has, and half of what its limit leaves."""
        used = _anonymous_memory_bytes()
        growth = min(max(used * 3 // 4, _USUAL_GROWTH_BYTES), (self._max_memory_bytes - used) // 2)
        self._memory_ceiling = used + max(growth, _MIN_GROWTH_BYTES)

    def send(self, header: bytes, data: Any) -> None:
        was_pickling, self._is_pickling = self._is_pickling, False  # a frame must stay whole
        try:
            self._socket.sendall(header)
            self._socket.sendall(data)
        except OSError:
            raise Stopped from None
        self._progress_at = time.monotonic()
        self._is_pickling = was_pickling
        self.check()

    def _watch(self) -> None:
        main_thread = threading.main_thread().ident or 0
        closed = select.poll()
        closed.register(self._socket, select.POLLIN)
        while not self._has_ended.is_set():
            if self._stop_requested_at:
                self._has_ended.wait(_TICK_SECS)
            elif closed.poll(_TICK_SECS * 1000):
                self.stop()
            now = time.monotonic()
            is_overdue = now - (self._stop_requested_at or now) > _PATIENCE_SECS
            if self._is_pickling and (is_overdue or now - self._progress_at > STALL_SECS):
                self._has_signalled = True
                signal.pthread_kill(main_thread, signal.SIGINT)

    def _on_interrupt(self, *_: Any) -> None:
        """It comes from the watcher, or from a person who interrupts the kernel."""
        stalled_secs = time.monotonic() - self._progress_at
        if self._is_pickling and stalled_secs > STALL_SECS:
            self._progress_at = time.monotonic()
            raise TooCostly(f"pickling it made no progress for {STALL_SECS} s")
        if self._is_pickling and self._stop_requested_at:
            raise Stopped(stalled_secs)
        if not self._has_signalled:
            self.stop()


def _anonymous_memory_bytes() -> int:
    """0 on a system without /proc."""
    try:
        with open("/proc/self/statm", "rb", buffering=0) as file:
            _, resident, shared, *_ = map(int, file.read().split())
    except OSError:
        return 0
    return (resident - shared) * mmap.PAGESIZE
