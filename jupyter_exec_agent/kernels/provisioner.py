"""Runs any local kernelspec confined, with its sockets in a private folder."""

import asyncio
import contextlib
import json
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
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.provisioning.local_provisioner import LocalProvisioner

from .. import inkernel
from ..sandbox.command import KernelCommand
from ..sandbox.confinement import Confinement, Transport
from ..sandbox.environment import launcher_environment
from ..sandbox.policy import Policy
from .crash_log import CrashLog
from .startup import Startup, prepare_startup

_POSIX = os.name == "posix"
_LOOPBACK = "127.0.0.1"
# In the kernel's own network nothing else listens, and Linux picks no port this high for a client.
_FIRST_RELAYED_PORT = 61001


@dataclass(frozen=True)
class Launch:
    """All that the provisioner needs to start one kernel."""

    confinement: Confinement
    command: KernelCommand
    policy: Policy
    private: Path
    workspace: Path
    cwd: Path
    env: dict[str, str]

    @property
    def transport(self) -> Transport:
        return self.confinement.transport(self.command)


class ConfinedProvisioner(LocalProvisioner):
    """Starts a kernel through the launcher, and signals the kernel itself beneath it."""

    launch: Launch
    crash_log: CrashLog | None = None
    """The current process's. Whoever takes it closes it."""
    startup_code = ""
    """Python that the current process must run before any user's code, if there is any."""
    _kernel: psutil.Process | None = None
    _argv: list[str] | None = None

    @property
    def runs_our_command(self) -> bool:
        """False if the kernel manager started something else than what `pre_launch` gave it."""
        process: Any = self.process
        if self._argv is None or process is None:
            return False
        return list(process.args)[-len(self._argv) :] == self._argv  # it may put `nice` in front

    @property
    def has_sockets(self) -> bool:
        """Whether the kernel has opened the IPC transport."""
        return os.path.exists(self.launch.private / "s-1")

    async def pre_launch(self, **kwargs: Any) -> dict[str, Any]:
        manager: Any = self.parent
        if self.pid:  # a restart from Jupyter: the project may have changed since
            self.launch = await asyncio.to_thread(self._refreshed, manager.kernel_spec)
        launch, self._kernel = self.launch, None
        launch.cwd.mkdir(parents=True, exist_ok=True)
        if _POSIX:
            launch.private.mkdir(parents=True, mode=0o700)
        if _POSIX and launch.transport != "tcp":
            manager.transport, manager.ip = "ipc", str(launch.private / "s")
            manager.cache_ports = False
        else:
            manager.transport, manager.ip = "tcp", _LOOPBACK
        kwargs = await super().pre_launch(**{**kwargs, "env": launch.command.env})
        env = {**launch.command.env, **launch.env}
        if not _POSIX:  # no launcher there, and nothing for it to apply
            self._argv = list(kwargs["cmd"])
            return {**kwargs, "cwd": str(launch.cwd), "env": env}
        self._argv, startup = await asyncio.to_thread(self._confine, kwargs["cmd"], env, manager)
        self.startup_code = startup.code
        self.crash_log = CrashLog(launch.private)
        return {
            **kwargs,
            "cmd": list(self._argv),
            "cwd": str(startup.folder),
            "env": launcher_environment(launch.policy.write, os.environ),
            "stdin": subprocess.PIPE,  # the launcher's lifeline
            "stdout": self.crash_log.console,
            "stderr": self.crash_log.console,
        }

    def _refreshed(self, spec: KernelSpec) -> Launch:
        launch = self.launch
        command = launch.confinement.command(spec, launch.cwd)
        if launch.confinement.transport(command) != launch.transport:  # clients stay connected
            command = launch.command
        return replace(launch, command=command, policy=launch.confinement.policy(command))

    def _confine(
        self, argv: list[str], env: dict[str, str], manager: Any
    ) -> tuple[list[str], Startup]:
        launch, policy = self.launch, self.launch.policy
        # The manager's own file stays in the runtime folder, for `jupyter console --existing`.
        original, copy = os.path.realpath(manager.connection_file), launch.private / "kernel.json"
        shutil.copy(original, copy)
        relays = _change_to_relayed_ports(copy) if launch.transport == "relayed" else {}
        argv = [part.replace(original, str(copy)) for part in argv]
        if "ipykernel_launcher" in argv:
            argv.append("--HistoryManager.enabled=False")
        env = _with_tools(env, launch.private)
        if policy.programs is not None:
            tools = (launch.private / "bin" / "tools", Path(sys.executable).resolve())
            policy = replace(policy, programs=(*policy.programs, *tools))
        startup = prepare_startup(launch.command, env, launch.cwd, launch.workspace, launch.private)
        command = launch.confinement.wrap(
            policy, argv, startup.env, launch.private, startup.folder, lifeline=True, relays=relays
        )
        return command, startup

    def kernel_process(self) -> psutil.Process | None:
        """The kernel itself, beneath bubblewrap, the launcher and any wrapper. Once it answers."""
        self._kernel = self._kernel or self._find_kernel()
        return self._kernel

    def _find_kernel(self) -> psutil.Process | None:
        if not self.pid:
            return None
        with contextlib.suppress(psutil.Error, OSError, ValueError, StopIteration):
            top = psutil.Process(self.pid)
            if not _POSIX:
                return top
            first = next(p for p in top.children(recursive=True) if os.getpgid(p.pid) == p.pid)
            if self.launch.command.is_servers_python:
                return first
            return _beneath_wrappers(first, str(self.launch.private / "kernel.json"))
        return None

    async def send_signal(self, signum: int) -> None:
        if not _POSIX or not self.runs_our_command:  # there is no launcher
            await super().send_signal(signum)
        elif self.process is None or self.process.poll() is not None:
            return
        elif signum in (signal.SIGKILL, signal.SIGTERM):
            self._cut_lifeline()
        elif kernel := self._kernel or self._find_kernel():
            _signal_kernel(kernel, signum)

    def _cut_lifeline(self) -> None:
        """The launcher then kills the whole tree, and is the last to end."""
        if self.process and self.process.stdin:
            self.process.stdin.close()

    async def cleanup(self, restart: bool = False) -> None:
        self._cut_lifeline()
        await super().cleanup(restart)
        await asyncio.to_thread(remove_folder, self.launch.private)


def _change_to_relayed_ports(connection_file: Path) -> dict[str, int]:
    """Have the kernel listen on TCP. Returns the port that each IPC socket is to lead to."""
    connection = json.loads(connection_file.read_bytes())
    relays: dict[str, int] = {}
    for name in [name for name in connection if name.endswith("_port")]:
        socket = f"{connection['ip']}-{connection[name]}"
        relays[socket] = connection[name] = _FIRST_RELAYED_PORT + len(relays)
    connection_file.write_text(json.dumps({**connection, "transport": "tcp", "ip": _LOOPBACK}))
    return relays


def _beneath_wrappers(process: psutil.Process, connection_file: str) -> psutil.Process:
    """`uv run`, `conda run` and scripts stay as the kernel's parents, and pass its file down."""
    found = process
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            words = child.cmdline()
            # A fork has its parent's command line.
            if any(connection_file in word for word in words) and words != found.cmdline():
                found = child
    return found


def _signal_kernel(kernel: psutil.Process, signum: int) -> None:
    """Signal its process group, but not its wrappers, some of which end when interrupted."""
    with contextlib.suppress(ProcessLookupError, psutil.Error):
        group = os.getpgid(kernel.pid)
        if group == kernel.pid:
            os.killpg(group, signum)
            return
        for process in (kernel, *kernel.children(recursive=True)):
            with contextlib.suppress(ProcessLookupError, psutil.Error):
                if os.getpgid(process.pid) == group:
                    process.send_signal(signum)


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
