"""The life cycle of a kernel of Jupyter's kernel manager. A dead kernel is noticed here."""

import asyncio
import contextlib
import signal
from typing import Any

from ..inkernel.protocol import INTERRUPT_SUBSHELL, InterruptSubshell
from . import compat
from .capabilities import KernelCapabilities
from .connection import KernelConnection
from .kernel import Kernel, KernelExit
from .slurm import SlurmProvisioner
from .zeromq import ZmqConnection

_INTERRUPT_TIMEOUT_SECS = 5
_MANAGER_TIMEOUT_SECS = 30
_MANAGER_POLL_SECS = 0.02
_SHELL_SIGNAL_OFFSET = 128
"""A shell reports death by signal N as the exit code 128 + N, and so do our launchers."""


class ManagedKernel(Kernel):
    """A kernel on the list of Jupyter's kernel manager, where a person can restart it too.

    Used as it is, this is a remote kernel whose kernelspec names a provisioner of its own.
    """

    _EXIT_POLL_SECS = 1.0

    def __init__(self, kernels: Any, kernel_id: str, *, is_local: bool = False) -> None:
        """`kernels` is the server's `MappingKernelManager`, which has started this kernel."""
        self._kernels = kernels
        self._manager = kernels.get_kernel(kernel_id)
        self._process_identity = compat.process_identity(self._manager)
        self._kill_task: asyncio.Task[None] | None = None
        super().__init__(kernel_id, KernelCapabilities(is_local=is_local))
        self._exit_monitor = asyncio.create_task(self._monitor_exit())

    @property
    def stopping(self) -> bool:
        return (
            self._kill_task is not None
            or compat.process_identity(self._manager) is not self._process_identity
            or self.id not in self._kernels
        )

    @property
    def process_has_exited(self) -> bool:
        return False

    async def interrupt(self, subshell_request: str | None = None) -> None:
        if subshell_request:
            self.send("control", INTERRUPT_SUBSHELL, InterruptSubshell(msg_id=subshell_request))
        else:
            await self._interrupt_main_thread()

    async def kill(self) -> None:
        if self._kill_task is None:
            self._exit_monitor.cancel()
            self._kill_task = asyncio.create_task(self._kill())
        await asyncio.shield(self._kill_task)  # the manager cannot resume a cancelled shutdown

    async def clean_up_after_exit(self) -> str | None:
        if self.exited.result().by_person and await self._wait_for_manager():
            return self.id
        await self.kill()
        return None

    def _connect(self) -> KernelConnection:
        return ZmqConnection(self._manager, self._receive)

    async def _interrupt_main_thread(self) -> None:
        if not self.stopping:
            with contextlib.suppress(Exception):  # it has just ended, or is out of reach
                await asyncio.wait_for(self._manager.interrupt_kernel(), _INTERRUPT_TIMEOUT_SECS)

    async def _kill(self) -> None:
        kernel_exit = KernelExit("was stopped")
        try:
            is_gone = await self._shut_down()
            if not is_gone and not self.capabilities.is_local:
                kernel_exit = KernelExit(
                    "could not be reached, and may still be running", may_be_running=True
                )
        finally:
            self._mark_exited(kernel_exit)

    async def _shut_down(self) -> bool:
        """End the kernel, and take it off the manager's list. True if it is known to be gone."""
        await self._wait_for_manager()
        try:
            if self.id in self._kernels:
                await self._kernels.shutdown_kernel(self.id, now=True)
        except Exception:  # the manager has logged it
            return False
        return not self._manager.has_kernel

    async def _wait_for_manager(self) -> bool:
        """Wait out someone else's restart or shutdown. True if the manager then has a kernel."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_MANAGER_TIMEOUT_SECS):
                while self.id in self._kernels:
                    ready = self._manager.ready
                    if ready.done() and (ready.cancelled() or ready.exception()):
                        return False
                    if ready.done() and not self._manager.shutting_down:
                        return True
                    await asyncio.sleep(_MANAGER_POLL_SECS)
        return False

    async def _monitor_exit(self) -> None:
        while not self.exited.done():
            await asyncio.sleep(self._EXIT_POLL_SECS)
            try:
                if not self.exited.done() and (kernel_exit := await self._poll()):
                    self._mark_exited(kernel_exit)
            except Exception:  # a provisioner's fault must not end the monitoring
                self._kernels.log.exception("Could not tell whether kernel %s is alive", self.id)

    async def _poll(self) -> KernelExit | None:
        """How the kernel ended, or None while it runs."""
        provisioner = self._manager.provisioner
        exit_code = None if self.stopping else await provisioner.poll()
        if self.stopping:  # checked again, as a shutdown may have begun during the poll
            return KernelExit("was restarted or shut down from Jupyter", by_person=True)
        if isinstance(provisioner, SlurmProvisioner) and provisioner.ended_because:
            return KernelExit(provisioner.ended_because)
        if not provisioner.has_process:  # its exit code, if it gives one, is made up
            return KernelExit("died, and its provisioner does not say why")
        return None if exit_code is None else exit_from_code(exit_code)


def exit_from_code(exit_code: int) -> KernelExit:
    """Describe an exit code, which gives a signal as `Popen` does or as a shell does."""
    signum = -exit_code if exit_code < 0 else exit_code - _SHELL_SIGNAL_OFFSET
    if signum not in set(signal.Signals):
        return KernelExit(f"exited with code {exit_code}", exit_code)
    cause = f"was killed by {signal.Signals(signum).name}"
    if signum == signal.SIGKILL:
        cause += ", perhaps for lack of memory"
    return KernelExit(cause, _SHELL_SIGNAL_OFFSET + signum)
