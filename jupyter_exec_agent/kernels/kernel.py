"""One life of a kernel: from its first answer until its process ends."""

import asyncio
import contextlib
import signal
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psutil

from ..errors import KernelUnavailable
from ..inkernel import KEY
from ..outputs.terminal import fold
from .activity import Activity
from .connection import Channel, KernelConnection, Message
from .provisioner import ConfinedProvisioner
from .slurm import SlurmProvisioner
from .zeromq import ZmqConnection

_ACKNOWLEDGE_BYTES = 2**19
_SETTLE_SECS, _QUERY_SECS, _INTERRUPT_SECS = 30, 60, 5


@dataclass(frozen=True)
class KernelExit:
    cause: str
    """Completes "The kernel …"."""
    exit_code: int | None = None
    by_person: bool = False
    """Whether it was restarted or shut down through Jupyter's own API."""
    may_be_running: bool = False
    """Whether it could not be reached to be stopped."""


class Kernel:
    def __init__(self, kernels: Any, kernel_id: str) -> None:
        """`kernels` is the server's kernel manager, which has started this kernel."""
        self.id = kernel_id
        self.on_message: Callable[[Message], None] = lambda _: None
        self.exited: asyncio.Future[KernelExit] = asyncio.get_running_loop().create_future()
        self.info: dict[str, Any] = {}
        self.instrumented = False
        """Whether it runs our `inkernel` code."""
        self.process: psutil.Process | None = None
        """Of a local kernel that has answered."""
        self.workspace: str | None = None
        """Of a remote kernel that runs our code: the folder there that stands in for ours."""
        self.missed = self.outages = 0
        """How many output messages did not arrive, and how often the link was made again."""
        self.has_run_code = False
        self.unsent: dict[str, str] = {}
        """The text that died with it, by stream."""
        self._kernels, self._manager = kernels, kernels.get_kernel(kernel_id)
        self._life = self._manager.ready  # replaced at each shutdown and start
        provisioner = self._manager.provisioner
        self.local = provisioner if isinstance(provisioner, ConfinedProvisioner) else None
        self.crash_log = self.local.crash_log if self.local else None
        self._replies: dict[str, asyncio.Future[Message]] = {}
        self._heard = asyncio.Event()
        self._received: dict[str, int] = {}
        self._acknowledged = self._sequence = self._last_heard = 0
        self._last_words = ""
        self._activity: Activity | None = None
        self._killing: asyncio.Task[None] | None = None
        self.connection = self._connect()
        self._watcher = asyncio.create_task(self._watch())

    @property
    def stopping(self) -> bool:
        is_replaced = self._manager.ready is not self._life or self.id not in self._kernels
        return is_replaced or self._killing is not None

    @property
    def process_has_exited(self) -> bool:
        """Known a moment before `ended`, for a local kernel."""
        try:
            return self.process is not None and self.process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    @property
    def connection_problem(self) -> str:
        return ""

    async def wait_for_ready(self) -> None:
        """Wait until the kernel answers, and until its output reaches us."""
        self.info = (await self.ask("kernel_info_request", {})).content
        self.process = self.local.kernel_process() if self.local else None
        while not self._heard.is_set():
            await self.ask("kernel_info_request", {})
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._heard.wait(), 0.05)
        if self.local and not self.stopping and Activity.is_watched(self._manager):
            self._activity = Activity(self._kernels, self.id)

    async def ask(
        self, kind: str, content: dict[str, Any], metadata: dict[str, Any] | None = None
    ) -> Message:
        reply: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        message_id = self.send("shell", kind, content, metadata)
        self._replies[message_id] = reply
        try:
            either: list[asyncio.Future[Any]] = [reply, self.exited]
            while not (await asyncio.wait(either, timeout=2, return_when="FIRST_COMPLETED"))[0]:
                self.ping()
        finally:
            del self._replies[message_id]
        if reply.done():
            return reply.result()
        words = f" Its last words:\n{self._last_words}" if self._last_words else ""
        raise KernelUnavailable(
            f"The kernel {self.exited.result().cause}.{words}",
            "Check that the kernel starts in a notebook, or choose another kernel_name.",
        )

    async def run_silently(self, code: str, request: dict[str, Any] | None = None) -> Message:
        content = {"code": code, "silent": True, "store_history": False, "allow_stdin": False}
        return await self.ask(
            "execute_request", {**content, "stop_on_error": False}, {KEY: request}
        )

    async def query(self, name: str, **arguments: Any) -> dict[str, Any]:
        """Call a function of our code in the kernel. Its failure there is an OSError here."""
        try:
            async with asyncio.timeout(_QUERY_SECS):
                reply = await self.run_silently("", {"query": name, "arguments": arguments})
        except TimeoutError:
            raise KernelUnavailable(
                f"The kernel did not answer within {_QUERY_SECS} s.", "Call again when it is idle."
            ) from None
        answer: dict[str, Any] = reply.metadata.get(KEY) or {}
        if "failure" in answer:
            raise OSError(answer["failure"])
        return answer

    def expect(self, sequence: int) -> None:
        """The output messages up to this number should have arrived by now."""
        self.missed += max(0, sequence - self._sequence)
        self._sequence = max(self._sequence, sequence)

    def send(
        self,
        channel: Channel,
        kind: str,
        content: dict[str, Any],
        metadata: dict[str, Any] | None = None,
    ) -> str:
        message_id = uuid.uuid4().hex
        self.connection.send(channel, kind, message_id, content, metadata or {})
        return message_id

    def ping(self) -> str:
        """Some ipykernels leave a request unread until another arrives. This one is harmless."""
        return self.send("shell", "kernel_info_request", {})

    async def interrupt(self, subshell_request: str | None = None) -> None:
        """Interrupt the main thread, or else the request that is running in a subshell."""
        if subshell_request:
            self.send("control", f"{KEY}_interrupt_subshell", {"msg_id": subshell_request})
        elif self.local and self.instrumented:
            await self.local.send_signal(signal.SIGINT)
        elif not self.stopping:
            with contextlib.suppress(Exception):  # it has just ended, or is out of reach
                await asyncio.wait_for(self._manager.interrupt_kernel(), _INTERRUPT_SECS)

    async def kill(self) -> None:
        """End the kernel and all its processes, and take it from the server's list."""
        if self._killing is None:
            self._watcher.cancel()
            self._killing = asyncio.create_task(self._shut_down())
        await asyncio.shield(self._killing)  # the manager cannot resume a shutdown

    async def restarted_id(self) -> str | None:
        """Once it has ended: its id if a person restarted it. Else it is cleared away."""
        if self.exited.result().by_person and await self._settled():
            return self.id
        await self.kill()
        return None

    def _connect(self) -> KernelConnection:
        return ZmqConnection(self._manager, self._receive)

    async def _shut_down(self) -> None:
        ending = KernelExit("was stopped")
        try:
            if not await self._remove() and not self.local:
                ending = KernelExit(
                    "could not be reached, and may still be running", may_be_running=True
                )
        finally:
            self._end(ending)

    async def _remove(self) -> bool:
        await self._settled()
        try:
            if self.id in self._kernels:
                await self._kernels.shutdown_kernel(self.id, now=True)
        except Exception:  # the manager has logged it
            return False
        return self.local is not None or not self._manager.has_kernel

    async def _settled(self) -> bool:
        """Wait out someone else's restart or shutdown. True if the manager then has a kernel."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SETTLE_SECS):
                while self.id in self._kernels:
                    ready = self._manager.ready
                    if ready.done() and (ready.cancelled() or ready.exception()):
                        break
                    if ready.done() and not self._manager.shutting_down:
                        return True
                    await asyncio.sleep(0.02)
        return False

    def _receive(self, message: Message) -> None:
        if message.channel == "iopub":
            self._heard.set()
            self.has_run_code |= message.kind == "execute_input"
            if marks := message.metadata.get(KEY):
                if marks["sequence"] == self._last_heard:  # an old gateway can repeat one
                    return
                self._count(message, marks)
            if self._activity:
                self._activity.note(message)
        reply = self._replies.get(message.parent_id)
        if reply is None:
            self.on_message(message)
        elif message.channel == "shell" and not reply.done():
            reply.set_result(message)

    def _count(self, message: Message, marks: dict[str, int]) -> None:
        self._last_heard = marks["sequence"]
        self.expect(marks["sequence"] - 1)
        self._sequence = max(self._sequence, marks["sequence"])
        if message.kind == "stream":
            self._received[message.content["name"]] = marks["written"]
        if marks["sent"] - self._acknowledged >= _ACKNOWLEDGE_BYTES:
            self._acknowledged = marks["sent"]
            self.send("control", f"{KEY}_acknowledge", {"sent": marks["sent"]})

    async def _watch(self) -> None:
        while not self.exited.done():
            await asyncio.sleep(0.1 if self.local else 1)
            try:
                if not self.exited.done() and (ending := await self._look()):
                    self._end(ending)
            except Exception:  # a provisioner's fault must not end the watch
                self._kernels.log.exception("Could not tell whether kernel %s lives", self.id)

    async def _look(self) -> KernelExit | None:
        provisioner = self._manager.provisioner
        code = None if self.stopping else await provisioner.poll()
        if self.stopping:
            return KernelExit("was restarted or shut down from Jupyter", by_person=True)
        if isinstance(provisioner, SlurmProvisioner) and provisioner.ended_because:
            return KernelExit(provisioner.ended_because)
        if not provisioner.has_process:  # its code, if it gives one, is made up
            return KernelExit("died, and its provisioner does not say why")
        return None if code is None else _ending(code)

    def _end(self, ending: KernelExit) -> None:
        if self.exited.done():
            return
        try:
            self.connection.poll()
            if self.crash_log:
                self._last_words = fold(self.crash_log.console_text())
                self.unsent = self.crash_log.unsent(self._received)
        finally:
            self.exited.set_result(ending)
            self.connection.close()
            if self._activity and ending.by_person:
                self._activity.hand_back()
            if self.crash_log:
                self.crash_log.close()


def _ending(code: int) -> KernelExit:
    number = -code if code < 0 else code - 128  # a launcher reports a signal as a shell does
    if number not in set(signal.Signals):
        return KernelExit(f"exited with code {code}", code)
    guess = ", perhaps for lack of memory" if number == signal.SIGKILL else ""
    return KernelExit(f"was killed by {signal.Signals(number).name}{guess}", 128 + number)
