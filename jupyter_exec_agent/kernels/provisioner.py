"""Runs any local kernelspec confined, with its sockets in a private folder."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.provisioning import LocalProvisioner

from ..sandbox.confinement import Confinement
from ..sandbox.policy import Policy
from .blackbox import BlackBox


@dataclass(frozen=True)
class Launch:
    confinement: Confinement
    policy: Policy
    private: Path
    cwd: Path
    env: dict[str, str]


class ConfinedProvisioner(LocalProvisioner):
    launch: Launch
    black_box: BlackBox | None = None
    """The current process's. Whoever takes it closes it."""
    _kernel: psutil.Process | None = None

    async def pre_launch(self, **kwargs: Any) -> dict[str, Any]:
        launch = self.launch
        manager: Any = self.parent
        launch.private.mkdir(parents=True, mode=0o700)
        launch.cwd.mkdir(parents=True, exist_ok=True)
        manager.transport, manager.ip, manager.cache_ports = "ipc", str(launch.private / "s"), False
        kwargs = await super().pre_launch(**{**kwargs, "env": launch.confinement.environment()})
        # The manager's own file stays in Jupyter's runtime folder, for `jupyter console --existing`.
        original = os.path.realpath(manager.connection_file)
        copy = str(shutil.copy(original, launch.private / "kernel.json"))
        argv = [part.replace(original, copy) for part in kwargs["cmd"]]
        if "ipykernel_launcher" in argv:
            argv.append("--HistoryManager.enabled=False")
        env = {**kwargs["env"], **launch.env}
        command = launch.confinement.wrap(launch.policy, argv, env, launch.private, launch.cwd)
        self.black_box, self._kernel = BlackBox(launch.private), None
        return {
            **kwargs,
            "cmd": command,
            "cwd": str(launch.cwd),
            "env": {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
            "stdin": subprocess.DEVNULL,
            "stdout": self.black_box.console,
            "stderr": self.black_box.console,
        }

    def kernel_process(self) -> psutil.Process | None:
        """The kernel itself, beneath bubblewrap and the launcher."""
        if self._kernel is None and self.pid:
            with contextlib.suppress(psutil.Error, OSError, ValueError):
                leaders = (
                    p
                    for p in psutil.Process(self.pid).children(recursive=True)
                    if os.getpgid(p.pid) == p.pid
                )
                self._kernel = next(leaders, None)
        return self._kernel

    async def send_signal(self, signum: int) -> None:
        if self.process is None or self.process.poll() is not None:
            return
        with contextlib.suppress(ProcessLookupError):
            if signum in (signal.SIGKILL, signal.SIGTERM):
                self.process.terminate()  # the launcher, or bubblewrap, takes the whole tree along
            elif kernel := self.kernel_process():
                os.killpg(kernel.pid, signum)

    async def cleanup(self, restart: bool = False) -> None:
        await super().cleanup(restart)
        await asyncio.to_thread(shutil.rmtree, self.launch.private, ignore_errors=True)
