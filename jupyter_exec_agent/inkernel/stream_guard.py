"""Keeps the kernel working when code replaces, breaks or closes the standard streams."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from typing import Any

from . import patches
from .protocol import STREAMS


class StreamGuard:
    """Puts back a standard stream that code left unusable, and reports one that it redirected."""

    def __init__(self) -> None:
        self._ours = {name: getattr(sys, name) for name in STREAMS}
        self._before = dict(self._ours)
        self._copies = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        # For each descriptor that is redirected, the inode that the agent has been told about.
        self._reported: dict[int, tuple[int, int]] = {}
        patches.replace_flushed_streams(_SafeFlush("stdout"), _SafeFlush("stderr"))

    def before_run(self) -> None:
        # A thread, or the garbage collector, may have closed something since the last run.
        self._repair(after_failure=False)
        self._before = {name: getattr(sys, name) for name in STREAMS}

    def after_run(self, failed: bool) -> str:
        """Returns what the agent should be told, if anything."""
        flush_all()
        if failed:  # the code may have failed before it undid a redirect
            for name, stream in self._before.items():
                if hasattr(sys, name):  # a missing one is the cause of the failure, and is reported
                    setattr(sys, name, stream)
        notes = self._repair(after_failure=failed)
        for descriptor, name in enumerate(STREAMS, start=1):
            stream = getattr(sys, name)
            if stream is not self._before[name] and not _writes_to(stream, descriptor):
                notes.append(
                    f"sys.{name} is still a {type(stream).__name__}, so later runs print there. "
                    f"`sys.{name} = sys.__{name}__` undoes that."
                )
            if self._is_newly_redirected(descriptor):
                notes.append(
                    f"File descriptor {descriptor} is still redirected, so what child processes "
                    f"write to {name} is not captured."
                )
        self._before = {name: getattr(sys, name) for name in STREAMS}
        return " ".join(notes)

    def _repair(self, after_failure: bool) -> list[str]:
        """Puts back unusable streams and closed descriptors. Returns notes for the agent."""
        notes = []
        for name, ours in self._ours.items():
            stream = getattr(sys, name, None)
            # Even an empty write has an effect on some wrappers, so it is tried only for a reason.
            try_writing = after_failure or stream is not self._before[name]
            if stream is not ours and not _works(stream, try_writing):
                setattr(sys, name, ours)
                notes.append(f"sys.{name} was left closed or unusable, so it was put back.")
        # Last, because dropping a stream that was opened on a descriptor closes the descriptor.
        for descriptor, copy in self._copies.items():
            if _inode(descriptor) is None:
                with contextlib.suppress(OSError):
                    os.dup2(copy, descriptor)
        return notes

    def _is_newly_redirected(self, descriptor: int) -> bool:
        target = _inode(descriptor)
        if target is None or target == _inode(self._copies[descriptor]):
            self._reported.pop(descriptor, None)
            return False
        is_new = self._reported.get(descriptor) != target
        self._reported[descriptor] = target
        return is_new


def flush_all() -> None:
    for name in (*STREAMS, "__stdout__", "__stderr__"):  # a wrapper may not flush what it wraps
        _flush(name)


def _flush(name: str) -> None:
    with contextlib.suppress(Exception):
        getattr(sys, name).flush()


def _works(stream: Any, try_writing: bool) -> bool:
    try:
        if try_writing:
            stream.write("")
        stream.flush()
    except Exception:
        return False
    return True


def _writes_to(stream: Any, descriptor: int) -> bool:
    with contextlib.suppress(Exception):
        return bool(stream.fileno() == descriptor)
    return False


def _inode(descriptor: int) -> tuple[int, int] | None:
    """The device and inode that the descriptor leads to, or None if it is closed."""
    try:
        found = os.fstat(descriptor)
    except OSError:
        return None
    return found.st_dev, found.st_ino


class _SafeFlush:
    """What ipykernel gets in place of a standard stream. Flushing it never raises."""

    def __init__(self, name: str) -> None:
        self._name = name

    def flush(self) -> None:
        # The control thread must not wait in, or race with, a stream of the code's.
        if threading.current_thread() is threading.main_thread():
            _flush(self._name)
