"""Runs any local kernelspec confined, with its sockets in a private folder."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.provisioning.local_provisioner import LocalProvisioner

from .. import inkernel
from ..sandbox.confinement import Confinement
from ..sandbox.environment import launcher_environment
from ..sandbox.policy import Policy
from .blackbox import BlackBox
from .startup import Startup, python_startup

_POSIX = os.name == "posix"


@dataclass(frozen=True)
class Launch:
    confinement: Confinement
    policy: Policy
    private: Path
    workspace: Path
    cwd: Path
    env: dict[str, str]


class ConfinedProvisioner(LocalProvisioner):
    launch: Launch
    black_box: BlackBox | None = None
    """The current process's. Whoever takes it closes it."""
    startup_code = ""
    """Python that the current process must run before any user's code, if there is any."""
    _kernel: psutil.Process | None = None

    async def pre_launch(self, **kwargs: Any) -> dict[str, Any]:
        launch, self._kernel = self.launch, None
        manager: Any = self.parent
        launch.cwd.mkdir(parents=True, exist_ok=True)
        if _POSIX:
            launch.private.mkdir(parents=True, mode=0o700)
            manager.transport, manager.ip = "ipc", str(launch.private / "s")
            manager.cache_ports = False
        kwargs = await super().pre_launch(**{**kwargs, "env": launch.confinement.environment()})
        kwargs |= {"cwd": str(launch.cwd), "env": {**kwargs["env"], **launch.env}}
        if not _POSIX:  # no launcher there, and nothing for it to apply
            return kwargs
        command, startup = await asyncio.to_thread(
            self._confine, kwargs["cmd"], kwargs["env"], manager
        )
        self.startup_code = startup.code
        self.black_box = BlackBox(launch.private)
        return {
            **kwargs,
            "cmd": command,
            "cwd": str(startup.folder),
            "env": launcher_environment(launch.policy.write, os.environ),
            "stdin": subprocess.PIPE,  # the launcher's lifeline
            "stdout": self.black_box.console,
            "stderr": self.black_box.console,
        }

    def _confine(
        self, argv: list[str], env: dict[str, str], manager: Any
    ) -> tuple[list[str], Startup]:
        launch, policy = self.launch, self.launch.policy
        if self.pid:  # a restart from Jupyter: the project may have changed since
            policy = launch.confinement.policy(argv[0], manager.kernel_spec.resource_dir)
        # The manager's own file stays in the runtime folder, for `jupyter console --existing`.
        original = os.path.realpath(manager.connection_file)
        copy = str(shutil.copy(original, launch.private / "kernel.json"))
        argv = [part.replace(original, copy) for part in argv]
        if "ipykernel_launcher" in argv:
            argv.append("--HistoryManager.enabled=False")
        env = _with_tools(env, launch.private)
        if policy.programs is not None:
            tools = (launch.private / "bin" / "tools", Path(sys.executable).resolve())
            policy = replace(policy, programs=(*policy.programs, *tools))
        startup = Startup(launch.cwd, env)
        if manager.kernel_spec.language.lower() == "python":
            startup = python_startup(env, launch.cwd, launch.workspace, launch.private)
        command = launch.confinement.wrap(
            policy, argv, startup.env, launch.private, startup.folder, lifeline=True
        )
        return command, startup

    def kernel_process(self) -> psutil.Process | None:
        """The kernel itself, beneath bubblewrap and the launcher."""
        if self._kernel is None and self.pid:
            with contextlib.suppress(psutil.Error, OSError, ValueError):
                top = psutil.Process(self.pid)
                leaders = (p for p in top.children(recursive=True) if os.getpgid(p.pid) == p.pid)
                self._kernel = next(leaders, None) if _POSIX else top
        return self._kernel

    async def send_signal(self, signum: int) -> None:
        if not _POSIX:
            await super().send_signal(signum)
        elif self.process is None or self.process.poll() is not None:
            return
        elif signum in (signal.SIGKILL, signal.SIGTERM):
            self._cut_lifeline()
        elif kernel := self.kernel_process():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(kernel.pid, signum)

    def _cut_lifeline(self) -> None:
        """The launcher then kills the whole tree, and is the last to end."""
        if self.process and self.process.stdin:
            self.process.stdin.close()

    async def cleanup(self, restart: bool = False) -> None:
        self._cut_lifeline()
        await super().cleanup(restart)
        await asyncio.to_thread(remove_folder, self.launch.private)


def _with_tools(env: dict[str, str], private: Path) -> dict[str, str]:
    """Provide the module `agent_tools` and the command `tools`, which call the server's tools."""
    module, command = private / "lib" / "agent_tools.py", private / "bin" / "tools"
    module.parent.mkdir()
    module.write_bytes((files(inkernel) / module.name).read_bytes())
    command.parent.mkdir()
    python = shlex.join([os.path.realpath(sys.executable), "-IS", str(module)])
    command.write_text(f'#!/bin/sh\nexec {python} "$@"\n', "utf-8")
    command.chmod(0o700)

    def first_on(name: str, folder: Path) -> str:
        return os.pathsep.join(filter(None, [str(folder), env.get(name)]))

    return {
        **env,
        "PATH": first_on("PATH", command.parent),
        "PYTHONPATH": first_on("PYTHONPATH", module.parent),
        "EXEC_TOOLS_SOCKET": str(private / "tools"),
    }


def remove_folder(folder: Path) -> None:
    """Remove a private folder, in which code may have left folders that it closed to us."""
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path) and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
