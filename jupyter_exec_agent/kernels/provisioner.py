"""Launches any local kernelspec in the sandbox, with its sockets in a private folder."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.provisioning.local_provisioner import LocalProvisioner

from ..sandbox.command import KernelCommand
from ..sandbox.confinement import Confinement, Transport
from ..sandbox.environment import launcher_environment
from ..sandbox.policy import GrantedPaths, Policy
from ..sandbox.proxy_variables import proxy_variables
from ..settings import Paths
from .crash_log import CrashLog
from .lifeline import Lifeline
from .project import ProjectSetup, for_project
from .runtime_files import remove_folder
from .session_files import (
    copy_hosts_file,
    install_git,
    install_library,
    install_loan,
    install_pip_refusal,
)
from .startup import Startup, prepare_startup
from .template import Fork, KernelTemplate

_LOOPBACK = "127.0.0.1"
# In the kernel's own network nothing else listens, and Linux picks no port this high for a client.
_FIRST_RELAYED_PORT = 61001
_SOCKET_PREFIX = "s"
"""Jupyter names a kernel's IPC sockets by adding -1, -2 and so on."""


@dataclass(frozen=True)
class LaunchPlan:
    """All that the provisioner needs to start one kernel."""

    confinement: Confinement
    command: KernelCommand
    policy: Policy
    private_folder: Path
    lent_folder: Path
    """See `Kernel.lent_folder`."""
    paths: Paths
    cwd: Path
    env: dict[str, str]
    """The session's own variables."""
    granted: GrantedPaths
    project: ProjectSetup | None
    template: KernelTemplate | None

    @property
    def has_proxy(self) -> bool:
        return not self.confinement.isolation.network

    @property
    def transport(self) -> Transport:
        return self.confinement.transport(self.command)

    @property
    def connection_file(self) -> Path:
        """The copy that the kernel reads."""
        return self.private_folder / "kernel.json"


class ConfinedProvisioner(LocalProvisioner):
    """Starts a kernel beneath the sandbox's launcher, and sends signals to the kernel itself.

    The launcher's stdin is a `Lifeline`. When that closes, the launcher kills the kernel and all
    its processes.
    """

    plan: LaunchPlan
    crash_log: CrashLog | None = None
    """Of the current process. The `LocalKernel` that takes it closes it."""
    lifeline: Lifeline | None = None
    """Of the current process."""
    enter_session_code = ""
    """Python that the current process must run before any user's code, if there is any."""
    variable_names: set[str]
    """Of the environment variables that the current process was given."""
    _fork: Fork | None = None
    _forks_parent_pid: int | None = None
    _kernel: psutil.Process | None = None
    _argv: list[str] | None = None

    @property
    def runs_our_command(self) -> bool:
        """False if the kernel manager started something other than what `pre_launch` gave it."""
        process: Any = self.process
        if self._argv is None or process is None:
            return False
        return list(process.args)[-len(self._argv) :] == self._argv  # it may put `nice` in front

    @property
    def is_fork(self) -> bool:
        """Whether the current kernel, which has answered, is a fork of the template."""
        return self._fork is not None and self._fork.kernel_pid is not None

    @property
    def launcher_pid(self) -> int | None:
        """Of a process from which all of the kernel's descend, once the kernel has answered."""
        return self._forks_parent_pid or self.pid

    @property
    def has_ipc_sockets(self) -> bool:
        """Whether the kernel has opened the IPC transport."""
        return os.path.exists(self.plan.private_folder / f"{_SOCKET_PREFIX}-1")

    async def pre_launch(self, **kwargs: Any) -> dict[str, Any]:
        manager: Any = self.parent
        if self.pid:  # a restart from Jupyter: the project may have changed since the first start
            self.plan = await asyncio.to_thread(self._plan_for_restart, manager.kernel_spec)
        plan = self.plan
        self._kernel = self._forks_parent_pid = None
        if not plan.project:
            plan.cwd.mkdir(parents=True, exist_ok=True)
        plan.private_folder.mkdir(parents=True, mode=0o700)
        with contextlib.suppress(OSError):  # on a full disk, code must still run
            plan.lent_folder.mkdir(parents=True, exist_ok=True)
        if plan.transport == "tcp":
            manager.transport = "tcp"
            manager.ip = _LOOPBACK
        else:
            manager.transport = "ipc"
            manager.ip = str(plan.private_folder / _SOCKET_PREFIX)
            manager.cache_ports = False  # that would look for free TCP ports
        kwargs = await super().pre_launch(**{**kwargs, "env": plan.command.env})
        self._argv, startup = await asyncio.to_thread(
            self._confine, kwargs["cmd"], manager.connection_file
        )
        self.enter_session_code = startup.enter_session_code
        self.variable_names = {*startup.env, "TMPDIR", "IPYTHONDIR"}
        self.crash_log = CrashLog(plan.private_folder)
        self.lifeline = Lifeline()
        return {
            **kwargs,
            "cmd": list(self._argv),
            "cwd": str(startup.folder),
            "env": launcher_environment(plan.policy.write, os.environ),
            "stdin": self.lifeline.launchers_end.fileno(),
            "stdout": self.crash_log.console["stdout"],
            "stderr": self.crash_log.console["stderr"],
            "pass_fds": [self._fork.launchers_end.fileno()] if self._fork else [],
        }

    async def post_launch(self, **kwargs: Any) -> None:
        if self.lifeline:
            self.lifeline.launchers_end.close()
        process: Any = self.process
        if self._fork and process and process.args == self._argv:
            self._fork.request()
        else:  # a fork would escape what the manager has put in front, such as `nice`
            self._close_fork()
        await super().post_launch(**kwargs)

    async def send_signal(self, signum: int) -> None:
        if not self.runs_our_command:  # there is no launcher
            await super().send_signal(signum)
        elif self.process is None or self.process.poll() is not None:
            return
        elif signum in (signal.SIGKILL, signal.SIGTERM):
            self._close_launcher_stdin()
        elif kernel := self._kernel or self._find_kernel():
            _signal_kernel(kernel, signum)

    async def cleanup(self, restart: bool = False) -> None:
        self._close_launcher_stdin()
        self._close_fork()
        await super().cleanup(restart)
        await asyncio.to_thread(remove_folder, self.plan.private_folder)
        await asyncio.to_thread(remove_folder, self.plan.lent_folder)

    def kernel_process(self) -> psutil.Process | None:
        """The kernel itself, beneath bubblewrap, the launcher and any wrapper.

        Call this only once the kernel has answered. Before that it may find a wrapper, and keep it.
        """
        if self._kernel is None:
            self._kernel = self._find_kernel()
            if self._fork and self.plan.template:
                self.plan.template.note_outcome(self._fork)
            if self._kernel and self.is_fork:
                with contextlib.suppress(psutil.Error):
                    self._forks_parent_pid = self._kernel.ppid()
        return self._kernel

    def _plan_for_restart(self, spec: KernelSpec) -> LaunchPlan:
        plan = self.plan
        command = plan.confinement.command(spec, plan.cwd)
        if plan.project:
            command = for_project(command, plan.project, plan.paths)
        # Clients stay connected through a restart, so the transport must not change.
        if plan.confinement.transport(command) != plan.transport:
            command = plan.command
        return replace(plan, command=command, policy=plan.confinement.policy(command, plan.granted))

    def _confine(self, argv: list[str], connection_file: str) -> tuple[list[str], Startup]:
        """Fill the private folder, and return the command that runs `argv` in the sandbox."""
        plan = self.plan
        # The manager's own file stays in the runtime folder, for `jupyter console --existing`.
        original = os.path.realpath(connection_file)
        shutil.copy(original, plan.connection_file)
        relays = {}
        if plan.transport == "relayed":
            relays = _change_to_relayed_ports(plan.connection_file)
        argv = [part.replace(original, str(plan.connection_file)) for part in argv]
        if "ipykernel_launcher" in argv:
            argv.append("--HistoryManager.enabled=False")
        env = dict(plan.command.env)
        policy = replace(plan.policy, read=(*plan.policy.read, plan.lent_folder))
        if plan.has_proxy:
            env |= proxy_variables(plan.private_folder)
        if plan.has_proxy and plan.confinement.backend.has_own_network:
            policy = replace(policy, hosts_file=copy_hosts_file(plan.lent_folder))
        env = install_library({**env, **plan.env}, plan.private_folder, plan.lent_folder)
        if shutil.which("git", path=env["PATH"]):
            is_confined = plan.confinement.backend.confines
            install_git(plan.private_folder, plan.paths, plan.policy if is_confined else None)
        if plan.project and plan.project.environment:
            install_pip_refusal(plan.private_folder, plan.project.environment.folder)
        if plan.project and plan.project.loan:
            install_loan(plan.private_folder, plan.project.loan)
        if policy.programs is not None:  # our own commands are allowed whatever else is
            own = (*(plan.private_folder / "bin").iterdir(), Path(sys.executable).resolve())
            policy = replace(policy, programs=(*policy.programs, *own))
        workspace = plan.paths.workspace
        startup = prepare_startup(plan.command, env, plan.cwd, workspace, plan.private_folder)
        if plan.template and not plan.env:  # Python reads some variables only as it starts
            self._fork = plan.template.fork_for(plan.command, argv)
        confined_argv = plan.confinement.wrap(
            policy,
            argv,
            startup.env,
            plan.private_folder,
            startup.folder,
            lifeline=True,
            relays=relays,
            template=self._fork.launchers_end.fileno() if self._fork else None,
        )
        return confined_argv, startup

    def _find_kernel(self) -> psutil.Process | None:
        if not self.pid:
            return None
        with contextlib.suppress(psutil.Error, OSError, ValueError):
            if self._fork and self._fork.kernel_pid:
                return psutil.Process(self._fork.kernel_pid)
            for process in psutil.Process(self.pid).children(recursive=True):
                # The launcher makes the kernelspec's command the leader of a process group.
                if os.getpgid(process.pid) == process.pid:
                    if self.plan.command.is_servers_python:
                        return process
                    return _kernel_beneath_wrappers(process, str(self.plan.connection_file))
        return None

    def _close_fork(self) -> None:
        fork, self._fork = self._fork, None
        if fork:
            fork.close()

    def _close_launcher_stdin(self) -> None:
        """The launcher then kills the whole tree, and is the last to exit."""
        if self.lifeline:
            self.lifeline.close()


def _change_to_relayed_ports(connection_file: Path) -> dict[str, int]:
    """Have the kernel listen on TCP. Returns the port to which each IPC socket is to be relayed."""
    connection = json.loads(connection_file.read_bytes())
    port_names = [name for name in connection if name.endswith("_port")]
    relays = {}
    for port, name in enumerate(port_names, start=_FIRST_RELAYED_PORT):
        socket_path = f"{connection['ip']}-{connection[name]}"
        relays[socket_path] = port
        connection[name] = port
    connection_file.write_text(json.dumps({**connection, "transport": "tcp", "ip": _LOOPBACK}))
    return relays


def _kernel_beneath_wrappers(outermost: psutil.Process, connection_file: str) -> psutil.Process:
    """The innermost process that was given the connection file.

    `uv run`, `conda run` and scripts stay as the kernel's parents, and pass the file down.
    """
    kernel = outermost
    for child in outermost.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            argv = child.cmdline()
            has_file = any(connection_file in argument for argument in argv)
            if has_file and argv != kernel.cmdline():  # a mere fork has its parent's command line
                kernel = child
    return kernel


def _signal_kernel(kernel: psutil.Process, signum: int) -> None:
    """Signal its process group, but not its wrappers, some of which exit when interrupted."""
    with contextlib.suppress(ProcessLookupError, psutil.Error):
        group = os.getpgid(kernel.pid)
        if group == kernel.pid:
            os.killpg(group, signum)
            return
        for process in (kernel, *kernel.children(recursive=True)):
            with contextlib.suppress(ProcessLookupError, psutil.Error):
                if os.getpgid(process.pid) == group:
                    process.send_signal(signum)
