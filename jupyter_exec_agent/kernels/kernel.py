"""Exchanges messages with one kernel process, from its first answer until it exits."""

import abc
import asyncio
import contextlib
import hashlib
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from pydantic import BaseModel

from ..errors import KernelUnavailable
from ..inkernel.protocol import ACKNOWLEDGE, KEY, Acknowledge, OutputMarks, Query, QueryName
from ..models import Stream
from ..sandbox.policy import NO_PATHS, GrantedPaths
from ..workspace.layout import SUPPORT
from .capabilities import KernelCapabilities
from .connection import Channel, KernelConnection, Message

_ACKNOWLEDGE_EVERY_BYTES = 2**19
_QUERY_TIMEOUT_SECS = 60
_PING_INTERVAL_SECS = 2
_FIRST_OUTPUT_WAIT_SECS = 0.05


@dataclass(frozen=True)
class KernelExit:
    """How a kernel ended."""

    cause: str
    """Completes the sentence "The kernel …"."""
    exit_code: int | None = None
    by_person: bool = False
    """Whether it was restarted or shut down through Jupyter's own API."""
    may_be_running: bool = False
    """Whether it could not be reached to be stopped."""


class KernelPython(BaseModel):
    """A kernel's interpreter and the folders of its packages, as the kernel itself says."""

    executable: Path
    site_folders: list[Path]

    @property
    def environment_id(self) -> str:
        """What is installed for one Python and its packages suits no other."""
        own = [path for path in self.site_folders if SUPPORT not in path.parts]
        return hashlib.sha256(repr([self.executable, *own]).encode()).hexdigest()[:16]


class Kernel(abc.ABC):
    """One kernel process, seen through its messages. After a restart there is a new `Kernel`.

    A subclass supplies the connection and the life cycle. It passes each incoming message to
    `_receive`, and calls `_mark_exited` when the kernel has ended.
    """

    def __init__(self, kernel_id: str, capabilities: KernelCapabilities) -> None:
        self.id = kernel_id
        self.capabilities = capabilities
        self.on_message: Callable[[Message], None] = lambda _: None
        """Gets every message that does not answer a request made with `ask`."""
        self.exited: asyncio.Future[KernelExit] = asyncio.get_running_loop().create_future()
        self.info: dict[str, Any] = {}
        """The content of its `kernel_info_reply`."""
        self.process: psutil.Process | None = None
        """Of a local kernel that has answered."""
        self.python: KernelPython | None = None
        """Of a local kernel that is instrumented."""
        self.missed_count = 0
        """How many output messages did not arrive."""
        self.reconnect_count = 0
        """How many times the connection broke and was made again."""
        self.has_run_code = False
        self._pending_replies: dict[str, asyncio.Future[Message]] = {}
        self._has_output = asyncio.Event()
        self._received_bytes: dict[str, int] = {}
        self._acknowledged_bytes = 0
        self._last_received_sequence = 0
        self._counted_sequence = 0
        """Each output message up to this number has arrived, or is counted in `missed_count`."""
        self._console_tail = ""
        self.connection = self._connect()

    @property
    @abc.abstractmethod
    def stopping(self) -> bool:
        """Whether a shutdown or a restart has begun, ours or a person's."""

    @property
    @abc.abstractmethod
    def process_has_exited(self) -> bool:
        """True a moment before `exited` resolves, where the process can be seen."""

    @abc.abstractmethod
    async def interrupt(self, subshell_request: str | None = None) -> None:
        """Interrupt the main thread, or else the given request, which runs in a subshell."""

    @abc.abstractmethod
    async def kill(self) -> None:
        """End the kernel and all its processes. `exited` has resolved when this returns."""

    @abc.abstractmethod
    async def clean_up_after_exit(self) -> str | None:
        """After `exited`: the id to attach to if a person restarted the kernel.

        Otherwise it removes what is left of the kernel, and returns None.
        """

    @abc.abstractmethod
    def _connect(self) -> KernelConnection:
        """Open a connection that delivers to `_receive`. The constructor calls this last."""

    @property
    def private_folder(self) -> Path | None:
        """Of a local kernel: the folder that only it and the server can reach."""
        return None

    @property
    def lent_folder(self) -> Path | None:
        """Of a local kernel: a folder in `state_dir` that it can read, and no code can change."""
        return None

    @property
    def granted_paths(self) -> GrantedPaths:
        """What its sandbox was opened to, which cannot change while it lives."""
        return NO_PATHS

    @property
    def writable_paths(self) -> Sequence[Path]:
        """Where its code's changes are tracked: the workspace, and what was opened to it."""
        return ()

    @property
    def protected_paths(self) -> Sequence[Path]:
        """What its code cannot write, although that lies in one of those."""
        return ()

    @property
    def granted_inodes(self) -> Mapping[Path, int]:
        """What was at its rules' paths when it started. That is all that it can reach there."""
        return {}

    @property
    def connection_problem(self) -> str:
        """Why there is no connection to the kernel, if that is known."""
        return ""

    def start_variable_names(self) -> set[str]:
        """Of the environment variables with which a local kernel began."""
        return set()

    def take_unsent_text(self) -> dict[Stream, str]:
        """Text that the kernel wrote and will never send, such as its last before a crash."""
        return {}

    async def wait_for_ready(self) -> None:
        """Wait until the kernel answers, and until its output reaches us."""
        self.info = (await self.ask("kernel_info_request", {})).content
        # A subscription to iopub takes effect some time after it is made. Each request makes the
        # kernel publish its status, so ask until one of those arrives.
        while not self._has_output.is_set():
            await self.ask("kernel_info_request", {})
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._has_output.wait(), _FIRST_OUTPUT_WAIT_SECS)

    def send(
        self,
        channel: Channel,
        kind: str,
        content: Mapping[str, Any],
        metadata: dict[str, Any] | None = None,
    ) -> str:
        """Send a message without waiting for a reply, and return its id."""
        message_id = uuid.uuid4().hex
        self.connection.send(channel, kind, message_id, dict(content), metadata or {})
        return message_id

    def ping(self) -> str:
        """Send a harmless request. Some ipykernels leave one unread until another arrives."""
        return self.send("shell", "kernel_info_request", {})

    async def ask(
        self, kind: str, content: dict[str, Any], metadata: dict[str, Any] | None = None
    ) -> Message:
        """Send a shell request, and return its reply. Raises if the kernel exits first."""
        reply: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        message_id = self.send("shell", kind, content, metadata)
        self._pending_replies[message_id] = reply
        either: list[asyncio.Future[Any]] = [reply, self.exited]
        try:
            while True:
                done, _ = await asyncio.wait(
                    either, timeout=_PING_INTERVAL_SECS, return_when=asyncio.FIRST_COMPLETED
                )
                if done:
                    break
                self.ping()
        finally:
            del self._pending_replies[message_id]
        if reply.done():
            return reply.result()
        printed = f" Its last output:\n{self._console_tail}" if self._console_tail else ""
        raise KernelUnavailable(
            f"The kernel {self.exited.result().cause}.{printed}",
            "Check that the kernel starts in a notebook, or choose another kernel_name.",
        )

    async def run_silently(self, code: str, request: Mapping[str, Any] | None = None) -> Message:
        """Run code that leaves no output and no history. `request` is for our code there."""
        content = {
            "code": code,
            "silent": True,
            "store_history": False,
            "allow_stdin": False,
            "stop_on_error": False,
        }
        return await self.ask("execute_request", content, {KEY: request})

    async def query(self, name: QueryName, **arguments: Any) -> dict[str, Any]:
        """Call a function of our code in the kernel. Its failure there is an OSError here."""
        try:
            async with asyncio.timeout(_QUERY_TIMEOUT_SECS):
                reply = await self.run_silently("", Query(query=name, arguments=arguments))
        except TimeoutError:
            raise KernelUnavailable(
                f"The kernel did not answer within {_QUERY_TIMEOUT_SECS} s.",
                "Call again when it is idle.",
            ) from None
        answer: dict[str, Any] = reply.metadata.get(KEY) or {}
        if "failure" in answer:
            raise OSError(answer["failure"])
        return answer

    def count_missed_up_to(self, sequence: int) -> None:
        """Count as missed the output messages up to this number that have not arrived."""
        if sequence > self._counted_sequence:
            self.missed_count += sequence - self._counted_sequence
            self._counted_sequence = sequence

    def _receive(self, message: Message) -> None:
        if message.channel == "iopub":
            self._has_output.set()
            if message.kind == "execute_input":
                self.has_run_code = True
            if marks := message.metadata.get(KEY):
                # An old gateway can deliver a message twice.
                if marks["sequence"] == self._last_received_sequence:
                    return
                self._track_sequence(message, marks)
        reply = self._pending_replies.get(message.parent_id)
        if reply is None:
            self.on_message(message)
        elif message.channel == "shell" and not reply.done():
            reply.set_result(message)

    def _track_sequence(self, message: Message, marks: OutputMarks) -> None:
        """Note a numbered output message, and any gap before it."""
        sequence = marks["sequence"]
        self._last_received_sequence = sequence
        self.count_missed_up_to(sequence - 1)
        self._counted_sequence = max(self._counted_sequence, sequence)
        if message.kind == "stream":
            self._received_bytes[message.content["name"]] = marks["written"] or 0
        # The kernel pauses its output while too much of it is unacknowledged.
        if marks["sent"] - self._acknowledged_bytes >= _ACKNOWLEDGE_EVERY_BYTES:
            self._acknowledged_bytes = marks["sent"]
            self.send("control", ACKNOWLEDGE, Acknowledge(sent=marks["sent"]))

    def _mark_exited(self, kernel_exit: KernelExit) -> None:
        """Deliver the last messages, resolve `exited` and close. The first cause stands."""
        if self.exited.done():
            return
        try:
            self._collect_last_output()
        finally:
            self.exited.set_result(kernel_exit)
            self._close()

    def _collect_last_output(self) -> None:
        self.connection.poll()

    def _close(self) -> None:
        self.connection.close()
