"""A kernel that our provisioner started on this machine."""

import contextlib
import signal
from pathlib import Path
from typing import Any

import psutil

from ..errors import KernelUnavailable
from ..models import Stream
from ..outputs.terminal import fold
from ..sandbox.policy import GrantedPaths
from . import compat, processes
from .activity import ActivityTracker
from .connection import Message
from .managed import ManagedKernel
from .provisioner import ConfinedProvisioner


class LocalKernel(ManagedKernel):
    """A kernel whose process we can see and signal, and whose last output survives a crash."""

    _EXIT_POLL_SECS = 0.1

    def __init__(self, kernels: Any, kernel_id: str, provisioner: ConfinedProvisioner) -> None:
        self.provisioner = provisioner
        self.crash_log = provisioner.crash_log
        self._activity: ActivityTracker | None = None
        self._unsent_at_exit: dict[Stream, str] = {}
        super().__init__(kernels, kernel_id, is_local=True)

    @property
    def private_folder(self) -> Path:
        return self.provisioner.plan.private_folder

    @property
    def lent_folder(self) -> Path:
        return self.provisioner.plan.lent_folder

    @property
    def granted_paths(self) -> GrantedPaths:
        return self.provisioner.plan.granted

    @property
    def writable_paths(self) -> tuple[Path, ...]:
        return self.provisioner.plan.policy.write

    @property
    def protected_paths(self) -> list[Path]:
        plan = self.provisioner.plan
        return plan.policy.protected_paths if plan.confinement.backend.confines else []

    @property
    def granted_inodes(self) -> dict[Path, int]:
        policy = self.provisioner.plan.policy
        return dict((*policy.top_inodes, *policy.granted_inodes))

    @property
    def process_has_exited(self) -> bool:
        return self.process is not None and processes.has_exited(self.process)

    async def wait_for_ready(self) -> None:
        await super().wait_for_ready()
        self.process = self.provisioner.kernel_process()
        if self.crash_log and not self.exited.done():
            self.crash_log.take_console_text()  # what it printed as it started is no run's
        if not self.stopping and compat.is_watching_activity(self._manager):
            self._activity = ActivityTracker(self._kernels, self.id)

    def start_variable_names(self) -> set[str]:
        if self.provisioner.is_fork:  # the system would show the template's
            return self.provisioner.variable_names
        with contextlib.suppress(psutil.Error, OSError):  # a wrapper may have set more than we did
            return set(self.process.environ()) if self.process else set()
        return set()

    def take_unsent_text(self) -> dict[Stream, str]:
        if self.exited.done():
            unsent, self._unsent_at_exit = self._unsent_at_exit, {}
            return unsent
        # R's kernel, for one, does not send what its child processes and its C code write.
        if self.crash_log and not self.capabilities.instrumented:
            return self.crash_log.take_console_text()
        return {}

    async def enter_session(self) -> None:
        """Give the kernel its session's folder and variables.

        `startup.py` explains why this waits until the kernel has started.
        """
        if code := self.provisioner.enter_session_code:
            reply = (await self.run_silently(code)).content
            if reply.get("status") != "ok":
                raise KernelUnavailable(
                    f"The kernel could not enter the session's folder: {reply.get('evalue')}",
                    "Choose another cwd, or correct the folder's permissions.",
                )

    def _receive(self, message: Message) -> None:
        if self._activity and message.channel == "iopub":
            self._activity.on_message(message)
        super()._receive(message)

    async def _interrupt_main_thread(self) -> None:
        if self.capabilities.instrumented:  # it is ipykernel, whatever its spec's interrupt_mode
            await self.provisioner.send_signal(signal.SIGINT)
        else:
            await super()._interrupt_main_thread()

    def _collect_last_output(self) -> None:
        super()._collect_last_output()
        if self.crash_log:
            self._console_tail = fold(self.crash_log.console_text())
            if self.capabilities.instrumented:
                self._unsent_at_exit = self.crash_log.unsent(self._received_bytes)
            else:
                self._unsent_at_exit = self.crash_log.take_console_text()

    def _close(self) -> None:
        super()._close()
        if self._activity and self.exited.result().by_person:
            self._activity.restore_jupyters_watcher()
        if self.crash_log:
            self.crash_log.close()
