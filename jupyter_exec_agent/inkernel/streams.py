"""Standard output and error, from Python and from the file descriptors, into the outbox."""

from __future__ import annotations

import contextlib
import io
import logging
import os
import select
import sys
import threading
import time
from typing import Any

from . import STREAMS
from .parents import Header, ParentTracker
from .publisher import MESSAGE_BYTES, OutputPublisher

BATCH_SECS = 0.05


class Streams:
    """Takes over from ipykernel, which sends a message for each flush and needs TCP for forks."""

    def __init__(
        self, outbox: OutputPublisher, origins: ParentTracker, crash_log: str | None
    ) -> None:
        self.forked = False
        self._outbox, self._origins = outbox, origins
        # Pipes that we read. Without a request of its own, a pipe's text is the latest run's.
        self._pipes: dict[int, tuple[str, Header | None]] = {}
        self._checked_at = 0.0
        self._wake_read, self._wake_write = os.pipe()
        os.set_blocking(self._wake_read, False)
        for descriptor, name in enumerate(STREAMS, start=1):
            old, new = getattr(sys, name), Stream(self, name, descriptor)
            old.flush()
            old._should_watch = False  # else closing it waits for a thread that is never woken
            for handler in logging.root.handlers:
                if getattr(handler, "stream", None) is old:
                    setattr(handler, "stream", new)  # noqa: B010
            setattr(sys, name, new)
            setattr(sys, f"__{name}__", new)  # so that undoing a redirect leads back here
            if os.name == "posix":
                self._capture(descriptor, name, crash_log)
        if os.name == "posix":
            os.register_at_fork(after_in_child=lambda: setattr(self, "forked", True))
            threading.Thread(target=self._pump_pipes, name="pipes", daemon=True).start()
        threading.Thread(target=self._send_batches, name="batches", daemon=True).start()

    def write(self, name: str, data: bytes) -> None:
        now = time.monotonic()
        # What a child wrote comes first. No child fits into a shorter gap between two writes.
        if now - self._checked_at > 0.0002:
            self._read_pipes()
        self._outbox.write(name, data, self._origins.current())
        self._checked_at = time.monotonic()
        if data.endswith(b"\n"):
            self._outbox.flush()

    def flush(self) -> None:
        self._outbox.flush()

    def drain(self, final: bool = False) -> None:
        """Send everything that has been written so far."""
        self._read_pipes()
        self._outbox.drain(final)

    def pipe(self, name: str) -> int:
        """The writing end of a pipe whose text is this run's, however late it comes."""
        if self.forked:  # no thread reads pipes here, but the parent reads this one
            return os.dup(STREAMS.index(name) + 1)
        reading, writing = os.pipe()
        self._watch(reading, name, self._origins.current())
        return writing

    def _capture(self, descriptor: int, name: str, crash_log: str | None) -> None:
        if crash_log:  # the server holds this pipe open too, and empties it after a crash
            reading = os.open(os.path.join(crash_log, name), os.O_RDONLY | os.O_NONBLOCK)
            writing = os.open(os.path.join(crash_log, name), os.O_WRONLY)
        else:
            reading, writing = os.pipe()
        with contextlib.suppress(AttributeError, OSError):
            import fcntl

            # C code that holds the GIL cannot be read from until it returns.
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, MESSAGE_BYTES)
        os.dup2(writing, descriptor)
        os.close(writing)
        self._watch(reading, name, None)

    def _watch(self, reading: int, name: str, parent: Header | None) -> None:
        os.set_blocking(reading, False)
        with self._outbox.lock:
            self._pipes[reading] = (name, parent)
        os.write(self._wake_write, b".")

    def _read_pipes(self) -> None:
        with self._outbox.lock:
            for pipe, (name, parent) in list(self._pipes.items()):
                try:
                    data = os.read(pipe, MESSAGE_BYTES)
                except BlockingIOError:
                    continue
                except OSError:  # code closed our descriptor
                    del self._pipes[pipe]
                    continue
                if data:
                    self._outbox.write(name, data, parent or self._origins.latest)
                else:
                    del self._pipes[pipe]
                    os.close(pipe)

    def _pump_pipes(self) -> None:
        while True:
            try:
                # On macOS, `poll` does not report data in a named pipe, and `select` does.
                select.select([self._wake_read, *list(self._pipes)], [], [])
            except (OSError, ValueError):  # one was just closed, or is past select's 1,024
                time.sleep(0.005)
            with contextlib.suppress(OSError):
                os.read(self._wake_read, 4096)
            self._read_pipes()
            self._outbox.flush()

    def _send_batches(self) -> None:
        while self._outbox.on_pending.wait():
            time.sleep(BATCH_SECS)
            with self._outbox.lock:
                self._outbox.drain()
                self._outbox.on_pending.clear()


class Stream(io.TextIOBase):
    encoding = "utf-8"
    errors = "replace"
    mode = "w"
    line_buffering = True

    def __init__(self, streams: Streams, name: str, descriptor: int) -> None:
        self.name = name
        self.buffer = _Bytes(self)
        self._streams, self._descriptor = streams, descriptor
        self._line = b""

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self.write_bytes(text.encode("utf-8", "backslashreplace"))
        return len(text)

    def write_bytes(self, data: bytes) -> None:
        if not self._streams.forked:
            self._streams.write(self.name, data)
            return
        # A fork has no sockets. It writes whole lines, which do not mix with its siblings'.
        self._line += data
        if b"\n" in data or len(self._line) > 4096:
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
