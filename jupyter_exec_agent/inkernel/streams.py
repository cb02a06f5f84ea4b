"""Captures stdout and stderr, both from Python and from the file descriptors."""

from __future__ import annotations

import contextlib
import io
import os
import select
import threading
import time
from collections.abc import Iterator
from typing import Any

from . import patches
from .parents import ParentTracker
from .protocol import STREAMS, Header
from .publisher import MESSAGE_BYTES, OutputPublisher

_BATCH_SECS = 0.05
# No child process can start and write within a shorter gap between two of Python's writes.
_MIN_CHILD_SECS = 0.0002
_SELECT_RETRY_SECS = 0.005
_MAX_FORKED_LINE_BYTES = 4096


class Streams:
    """Owns `sys.stdout`, `sys.stderr` and their descriptors, and feeds the publisher their text.

    One thread reads the pipes behind the descriptors. Another sends pending text in batches.
    """

    def __init__(
        self, publisher: OutputPublisher, parents: ParentTracker, crash_log: str | None
    ) -> None:
        self.forked = False
        """Whether this process is a forked child, which has neither our threads nor sockets."""
        self._publisher = publisher
        self._parents = parents
        # Each pipe that we read, with its stream and its parent. None means the latest request.
        self._pipes: dict[int, tuple[str, Header | None]] = {}
        self._last_write_at = 0.0
        self._muted_thread: int | None = None
        self._wake_read, self._wake_write = os.pipe()
        os.set_blocking(self._wake_read, False)
        for descriptor, name in enumerate(STREAMS, start=1):
            patches.replace_standard_stream(name, Stream(self, name, descriptor))
            if os.name == "posix":
                self._capture(descriptor, name, crash_log)
        if os.name == "posix":
            os.register_at_fork(after_in_child=self._note_fork)
            threading.Thread(target=self._read_pipes_forever, name="pipes", daemon=True).start()
        threading.Thread(target=self._send_batches_forever, name="batches", daemon=True).start()

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """Drops what this thread prints."""
        self._muted_thread = threading.get_ident()
        try:
            yield
        finally:
            self._muted_thread = None

    def write(self, name: str, data: bytes) -> None:
        if self._muted_thread and self._muted_thread == threading.get_ident():
            return
        if time.monotonic() - self._last_write_at > _MIN_CHILD_SECS:
            self._read_pipes()  # what a child process wrote comes first
        self._publisher.write(name, data, self._parents.current())
        self._last_write_at = time.monotonic()
        if data.endswith(b"\n"):
            self._publisher.flush()

    def flush(self) -> None:
        self._publisher.flush()

    def drain(self, final: bool = False) -> None:
        """Send everything that has been written so far."""
        self._read_pipes()
        self._publisher.drain(final)

    def pipe(self, name: str) -> int:
        """The writing end of a new pipe, whose text belongs to this run however late it comes."""
        if self.forked:  # no thread reads pipes here, but the parent reads this one
            return os.dup(STREAMS.index(name) + 1)
        reading, writing = os.pipe()
        self._watch(reading, name, self._parents.current())
        return writing

    def _note_fork(self) -> None:
        self.forked = True

    def _capture(self, descriptor: int, name: str, crash_log: str | None) -> None:
        """Points the descriptor at a pipe that we read."""
        if crash_log:  # the server holds this pipe open too, and empties it after a crash
            reading = os.open(os.path.join(crash_log, name), os.O_RDONLY | os.O_NONBLOCK)
            writing = os.open(os.path.join(crash_log, name), os.O_WRONLY)
        else:
            reading, writing = os.pipe()
        with contextlib.suppress(AttributeError, OSError):
            import fcntl

            # A larger pipe: while C code holds the GIL, no thread of ours can empty it.
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, MESSAGE_BYTES)
        os.dup2(writing, descriptor)
        os.close(writing)
        self._watch(reading, name, None)

    def _watch(self, reading: int, name: str, parent: Header | None) -> None:
        os.set_blocking(reading, False)
        with self._publisher.lock:
            self._pipes[reading] = (name, parent)
        os.write(self._wake_write, b".")  # so that `select` starts again with this pipe

    def _read_pipes(self) -> None:
        with self._publisher.lock:
            for pipe, (name, parent) in list(self._pipes.items()):
                try:
                    data = os.read(pipe, MESSAGE_BYTES)
                except BlockingIOError:
                    continue
                except OSError:  # code closed our descriptor
                    del self._pipes[pipe]
                    continue
                if data:
                    self._publisher.write(name, data, parent or self._parents.latest)
                else:
                    del self._pipes[pipe]
                    os.close(pipe)

    def _read_pipes_forever(self) -> None:
        while True:
            try:
                # On macOS, `poll` does not report data in a named pipe, and `select` does.
                select.select([self._wake_read, *list(self._pipes)], [], [])
            except (OSError, ValueError):  # one was just closed, or is past select's 1,024
                time.sleep(_SELECT_RETRY_SECS)
            with contextlib.suppress(OSError):
                os.read(self._wake_read, 4096)
            self._read_pipes()
            self._publisher.flush()

    def _send_batches_forever(self) -> None:
        while self._publisher.has_pending.wait():
            time.sleep(_BATCH_SECS)
            with self._publisher.lock:
                self._publisher.drain()
                self._publisher.has_pending.clear()


class Stream(io.TextIOBase):
    """What code finds as `sys.stdout` or `sys.stderr`."""

    encoding = "utf-8"
    errors = "replace"
    mode = "w"
    line_buffering = True

    def __init__(self, streams: Streams, name: str, descriptor: int) -> None:
        self.name = name
        self.buffer = _Bytes(self)
        self._streams = streams
        self._descriptor = descriptor
        self._line = b""  # only in a forked child

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self.write_bytes(text.encode("utf-8", "backslashreplace"))
        return len(text)

    def write_bytes(self, data: bytes) -> None:
        if not self._streams.forked:
            self._streams.write(self.name, data)
            return
        # A forked child writes to the descriptor, in whole lines so that they do not interleave.
        self._line += data
        if b"\n" in data or len(self._line) > _MAX_FORKED_LINE_BYTES:
            self.flush()

    def flush(self) -> None:
        if not self._streams.forked:
            self._streams.flush()
        while self._line:
            self._line = self._line[os.write(self._descriptor, self._line) :]

    def close(self) -> None:
        """Stays open: later runs need it."""

    def detach(self) -> Any:
        """Scripts wrap the result in a stream of their own. This one goes on working too."""
        return self.buffer

    def fileno(self) -> int:
        return self._descriptor

    def writable(self) -> bool:
        return True

    def reconfigure(self, **_: Any) -> None:
        """Scripts ask for UTF-8 and line buffering, which they have."""


class _Bytes(io.RawIOBase):
    """The `buffer` of a `Stream`."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def write(self, data: Any) -> int:
        chunk = bytes(data)
        self._stream.write_bytes(chunk)
        return len(chunk)

    def fileno(self) -> int:
        return self._stream.fileno()

    def close(self) -> None:
        """Stays open: later runs need it."""

    def writable(self) -> bool:
        return True
