"""One save: asks a kernel for its variables, and stores the parts that it sends.

The server writes every blob itself, so no code ever has one open for writing. Code can also send
anything at all here, and that must harm only its own checkpoint.
"""

import asyncio
import contextlib
import secrets
import socket
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from ..errors import SessionBusy, StorageUnavailable
from ..inkernel import protocol
from ..inkernel.protocol import BLOCK_BYTES, FRAME, PartHeader, SaveArguments, StoredPart
from ..kernels.kernel import Kernel
from ..record.records import ReportedVariables
from ..workers import HISTORY, check_cancelled
from .history import Lease
from .part_writer import KnownParts, PartWriter

_CONNECT_SECS = 5
_MAX_OPEN_PARTS = 2
_MAX_PARTS = 100_000


class SaveReport(ReportedVariables):
    """A kernel's `SaveAnswer`, checked."""

    outcome: Literal["saved", "stopped", "too_large"]
    manifest: int = 0


class Received(NamedTuple):
    """The parts are whole only if the report's outcome is `saved`."""

    report: SaveReport
    parts: list[StoredPart]


class _Header(BaseModel):
    label: Annotated[str, Field(max_length=200)]
    size: Annotated[int, Field(ge=0)] | None


async def transfer(
    kernel: Kernel,
    arguments_for: Callable[[str], SaveArguments],
    lease: Lease,
    known: KnownParts,
) -> Received:
    """`arguments_for` takes the socket's path. Cancelling this stops the kernel's work too."""
    assert kernel.private_folder is not None
    path = kernel.private_folder / f"c{secrets.token_hex(2)}"  # a socket's path must be short
    arguments = arguments_for(str(path))
    query = protocol.Query(query="save", arguments=dict(arguments))
    try:
        with listening(path) as listener:
            asking = asyncio.create_task(kernel.run_silently("", query))
            try:
                parts = await receive(
                    listener, asking, PartReader(lease, known, arguments["max_bytes"])
                )
                answer = (await asking).metadata.get(protocol.KEY) or {}
            finally:
                asking.cancel()
                await asyncio.gather(asking, return_exceptions=True)
        if "failure" in answer:
            raise ValueError(answer["failure"])
        report = SaveReport.model_validate(answer)
        if report.outcome == "saved" and all(part["number"] != report.manifest for part in parts):
            raise ValueError("the kernel did not send all of it")
    except (OSError, ValueError) as error:
        raise StorageUnavailable(
            f"The checkpoint could not be saved: {error}.", "The session is as it was. Try again."
        ) from None
    return Received(report, parts)


@contextlib.contextmanager
def listening(path: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.setblocking(False)
        listener.bind(str(path))
        try:
            listener.listen(1)
            yield listener
        finally:
            with contextlib.suppress(OSError):
                path.unlink()


async def receive(
    listener: socket.socket,
    asking: asyncio.Task[Any],
    reader: "PartReader",
    connect_secs: float = _CONNECT_SECS,
) -> list[StoredPart]:
    """`asking` ends with the kernel's reply."""
    loop = asyncio.get_running_loop()
    has_caller = loop.create_future()
    loop.add_reader(listener, lambda: None if has_caller.done() else has_caller.set_result(None))
    try:
        done, _ = await asyncio.wait(
            [has_caller, asking], timeout=connect_secs, return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        loop.remove_reader(listener)
    if not done:
        raise SessionBusy(
            "The kernel is busy, so nothing was saved.", "Call again when it is idle."
        )
    try:
        connection, _ = listener.accept()
    except BlockingIOError:  # the kernel answered without sending anything
        return []
    with connection:
        connection.setblocking(True)
        reading = asyncio.create_task(HISTORY.run(reader.read, connection))
        try:
            return await asyncio.shield(reading)
        finally:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # this wakes the thread, and stops the kernel
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)


class PartReader:
    """Turns the frames of one connection into stored parts. It blocks."""

    def __init__(self, lease: Lease, known: KnownParts, max_bytes: int) -> None:
        self._lease = lease
        self._known = known
        self._max_bytes = max_bytes
        self._writers: dict[int, PartWriter] = {}
        self._parts: list[StoredPart] = []
        self._size = 0

    def read(self, connection: socket.socket) -> list[StoredPart]:
        """Until the connection ends."""
        block = bytearray(BLOCK_BYTES)  # new memory for each would cost as much as writing it
        try:
            with connection.makefile("rb") as file:
                while len(header := file.read(FRAME.size)) == FRAME.size:
                    check_cancelled()
                    kind, number, length = FRAME.unpack(header)
                    data = block if length >= BLOCK_BYTES else bytearray(length)
                    if file.readinto(data) < length:
                        break
                    self._on_frame(kind, number, data)
            return self._parts
        finally:
            self._close_writers()

    def _on_frame(self, kind: int, number: int, data: bytearray) -> None:
        writer = self._writers.get(number)
        has_room = len(self._writers) < _MAX_OPEN_PARTS and len(self._parts) < _MAX_PARTS
        if kind == protocol.START_AGAIN:
            self._close_writers()
            self._parts = []
            self._size = 0
        elif kind == protocol.OPEN_PART and has_room and not writer:
            header = _Header.model_validate_json(data)
            if (header.size or 0) > self._max_bytes:
                raise ValueError("a part is over the limit")
            checked = PartHeader(label=header.label, size=header.size)
            self._writers[number] = PartWriter(number, checked, self._lease, self._known)
        elif kind == protocol.PART_DATA and writer and self._size + len(data) <= self._max_bytes:
            self._size += len(data)
            writer.write(data)
        elif kind == protocol.CLOSE_PART and writer:
            self._parts.append(writer.finish())
            del self._writers[number]
        else:
            raise ValueError("the kernel sent too many parts, or sent them wrongly")

    def _close_writers(self) -> None:
        while self._writers:
            self._writers.popitem()[1].close()
