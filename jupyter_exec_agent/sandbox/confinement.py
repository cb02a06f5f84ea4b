"""Chooses the back end, and wraps a kernel's command in it."""

import contextlib
import functools
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from jupyter_client.kernelspec import KernelSpec

from ..errors import IsolationUnavailable
from ..models import Isolation, Notice
from ..settings import ExecAgentSettings, Paths
from . import bubblewrap, git, landlock, launcher, seccomp
from .command import KernelCommand, read_command
from .environment import conceal_command_line, environment
from .explanations import Explainer
from .findings import Findings
from .policy import (
    Policy,
    Reach,
    changeable_tools,
    entries,
    is_changeable,
    policy_for,
    reach_of,
    secret_paths,
    tool_paths,
)

Backend = Literal["bubblewrap", "landlock", "none"]
Transport = Literal["ipc", "relayed", "tcp"]
"""`relayed` is TCP in the kernel's own network, which the launcher offers as IPC outside it."""
BACKENDS: tuple[Backend, ...] = ("bubblewrap", "landlock")
KERNELS_PREFIX = "exec-agent-"
"""Starts the name of the folder that holds each kernel's private folder."""
_SHARED = "Changing other sessions' files and packages in the workspace, and filling the disk."
_OPEN_PORTS = "Listening to this kernel's output from another session, since it uses TCP ports."
_NETWORK = "Reaching any address, the server's own too."


def unconfined(reason: str) -> Isolation:
    return Isolation(
        backend="none",
        network=True,
        description=f"not confined: {reason}",
        not_stopped=["Anything that the kernel's user can do."],
    )


class Confinement:
    def __init__(
        self, settings: ExecAgentSettings, paths: Paths, config_files: Iterable[str] = ()
    ) -> None:
        self.secrets = secret_paths(paths, [*config_files, *tool_paths(settings, paths)])
        self._settings, self._paths = settings, paths

    @functools.cached_property
    def isolation(self) -> Isolation:
        """What holds here. The first use runs the probes, which blocks for a moment."""
        settings = self._settings
        if settings.isolation == "none":
            return unconfined("the owner set isolation to none")
        gaps = []
        for backend in BACKENDS:
            if settings.isolation in (backend, "auto", "required"):
                if not (gap := self.probe(backend)):
                    return self._confined_by(backend)
                gaps.append(f"{backend}: {gap}")
        return unconfined("; ".join(gaps))

    @functools.cached_property
    def _bwrap(self) -> str | None:
        """It starts unconfined, so it must not come from a folder that code can write."""
        folders = [
            folder
            for folder in os.get_exec_path()
            if os.path.isabs(folder)
            and not is_changeable(Path(folder, "bwrap"), self._settings, self._paths, True)
        ]
        return shutil.which("bwrap", path=os.pathsep.join(folders))

    def _confined_by(self, backend: Backend) -> Isolation:
        network = self._settings.allow_network
        policy = self._policy(Findings(), nested=backend == "bubblewrap")
        gaps = landlock.not_stopped if backend == "landlock" else bubblewrap.not_stopped
        return Isolation(
            backend=backend,
            network=network,
            description=f"confined by {backend}, network {'on' if network else 'off'}",
            not_stopped=[
                *gaps(launcher.landlock_abi(), policy, self._paths.root),
                _SHARED,
                *[_NETWORK] * network,
            ],
        )

    def check(self) -> None:
        """Refuse if the owner asked for more than can be enforced."""
        settings, confined = self._settings, self.isolation.backend != "none"
        if not confined and settings.isolation not in ("auto", "none"):
            raise IsolationUnavailable(
                f"isolation is {settings.isolation!r}, but code is {self.isolation.description}.",
                "The owner can run `jupyter exec-agent doctor` for the remedy.",
            )
        if settings.allowed_commands is not None and not (confined and launcher.landlock_abi() > 1):
            raise IsolationUnavailable(
                "allowed_commands needs confinement and Landlock, and one is missing here.",
                "The owner can run `jupyter exec-agent doctor`, or unset allowed_commands.",
            )
        if confined and (changeable := changeable_tools(settings, self._paths)):
            raise IsolationUnavailable(
                f"Code could change {changeable[0]}, whose tools run outside the sandbox.",
                "The owner can move tools_dir or mcp_servers out of the writable folders.",
            )
        if self.isolation.backend == "landlock":
            landlock.check(self._policy(Findings()), self.secrets)

    def probe(self, backend: Backend) -> str | None:
        """Why a back end does not work here, found by running it. None if it works."""
        if sys.platform != "linux":
            return "needs Linux"
        if backend == "bubblewrap" and not self._bwrap:
            return "bwrap is not installed"
        if backend == "landlock" and launcher.landlock_abi() < 2:
            return "this Linux kernel lacks it, or is older than 5.19"
        if backend == "landlock" and not seccomp.is_supported():
            return f"not supported on {platform.machine()}"
        policy = replace(self._policy(Findings()), write=(), programs=None)
        argv = [sys.executable, "-ISc", ""]
        try:
            with tempfile.TemporaryDirectory(dir=self.temporary_root()) as folder:
                private = Path(folder)
                command = self._wrap(backend, policy, argv, {"HOME": folder}, private, private)
                tried = subprocess.run(
                    command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False
                )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)[-300:]
        if tried.returncode == 0:
            return None
        return " ".join(tried.stderr.decode(errors="replace").split())[-300:] or "the probe failed"

    def command(self, spec: KernelSpec, cwd: Path) -> KernelCommand:
        """Read a kernelspec's command, for a session that works in `cwd`."""
        root, workspace = self._paths.root, self._paths.workspace
        is_confined = self.isolation.backend != "none"
        base = functools.cache(lambda: self._policy(Findings()))
        command = read_command(
            spec,
            self.environment(),
            [cwd, root] if root.is_relative_to(workspace) else [root, cwd],
            isolation=self.isolation,
            is_changeable=lambda path: (
                not is_confined or is_changeable(path, self._settings, self._paths, self._nested)
            ),
            is_readable=lambda path: (
                not is_confined or base().access(Path(os.path.realpath(path))) is not None
            ),
        )
        if spec.resource_dir:
            command.found.readable.append(Path(spec.resource_dir).absolute())
        return command

    def transport(self, command: KernelCommand) -> Transport:
        """Every kernel has TCP, and only some have IPC, which needs no network."""
        if command.found.has_ipc:
            return "ipc"
        if self.isolation.network:
            return "tcp"
        return "relayed" if self.isolation.backend == "bubblewrap" else "ipc"

    def isolation_of(self, command: KernelCommand) -> Isolation:
        isolation = self.isolation
        if isolation.backend == "none" or self.transport(command) != "tcp":
            return isolation
        return isolation.model_copy(update={"not_stopped": [*isolation.not_stopped, _OPEN_PORTS]})

    def policy(self, command: KernelCommand | str) -> Policy:
        """For a kernelspec's command, or for one program."""
        found = Findings([Path(command)]) if isinstance(command, str) else command.found
        policy = self._policy(found, self._nested)
        ruled = [*policy.write, *policy.hidden]
        if self.isolation.backend == "landlock" and policy.access(self._paths.root) == "read":
            ruled += entries(self._paths.root)  # they are granted one by one
        inodes = []
        for path in ruled:
            with contextlib.suppress(OSError):
                inodes.append(path.stat().st_ino)
        return replace(policy, inodes=tuple(inodes))

    def reach(self) -> Reach | None:
        """None if code is not confined."""
        if self.isolation.backend == "none":
            return None
        return reach_of(self._policy(Findings(), self._nested), self._settings, self._paths)

    @property
    def _nested(self) -> bool:
        return self.isolation.backend != "landlock"

    def _policy(self, found: Findings, nested: bool = True) -> Policy:
        return policy_for(self._settings, self._paths, self.secrets, found, nested)

    def environment(self) -> dict[str, str]:
        return environment(self._settings.pass_env, self._paths.workspace, os.environ)

    def temporary_root(self) -> Path:
        """A place for kernels' private folders: short, as a socket's path must be, and unshared."""
        policy = self._policy(Findings())
        names = [tempfile.gettempdir(), "/tmp", "/var/tmp", os.environ.get("XDG_RUNTIME_DIR")]
        usable = [
            path
            for path in (Path(name).resolve() for name in names if name)
            if len(os.fsencode(path)) < 55 and os.access(path, os.W_OK)
        ]
        openness = {None: 0, "read": 1, "write": 2}
        fallback = Path(tempfile.gettempdir()).resolve()
        return min(usable, key=lambda path: openness[policy.access(path)], default=fallback)

    def explain(self, failure: str, isolation: Isolation) -> Notice | None:
        """A notice if the text of a failure shows the sandbox's hand."""
        if isolation.backend == "none":
            return None
        message = Explainer(
            lambda: self.policy(sys.executable),
            self._settings,
            self._paths.workspace,
            self.secrets,
            landlock=isolation.backend == "landlock",
        ).explain(failure)
        return Notice(code="sandbox_denied", message=message) if message else None

    def wrap(
        self,
        policy: Policy,
        argv: list[str],
        env: Mapping[str, str],
        private: Path,
        cwd: Path,
        *,
        lifeline: bool = False,
        relays: Mapping[str, int] | None = None,
    ) -> list[str]:
        """The command that runs `argv` confined. `private` is an empty folder of its own.

        With `lifeline`, all its processes are killed when the command's standard input ends.
        `relays` names Unix sockets that are to lead to ports in the kernel's own network.
        """
        backend = self.isolation.backend
        others = [private.parent] if private.parent.name.startswith(KERNELS_PREFIX) else []
        policy = replace(policy, hidden=(*policy.hidden, *others))
        if backend == "landlock":
            landlock.check(policy, [*self.secrets, *others])
            conceal_command_line()
        # Unconfined code can reach the person's repositories, and gets no identity in those.
        repositories = [self._paths.workspace, private] if backend == "none" else [Path("/")]
        env = {**env, **git.default_identity(env, private, repositories)}
        return self._wrap(backend, policy, argv, env, private, cwd, lifeline, relays)

    def _wrap(
        self,
        backend: Backend,
        policy: Policy,
        argv: list[str],
        env: Mapping[str, str],
        private: Path,
        cwd: Path,
        lifeline: bool = False,
        relays: Mapping[str, int] | None = None,
    ) -> list[str]:
        (private / "tmp").mkdir()
        plan = {
            "argv": argv,
            # In the plan, so that a variable such as LD_PRELOAD acts only once confined.
            "env": {**env, "TMPDIR": str(private / "tmp"), "IPYTHONDIR": str(private / "ipython")},
            "server": os.getpid(),
            "lifeline": lifeline,
            "relays": relays or {},
            **_restrictions(backend, policy, private),
        }
        (private / "plan.json").write_text(json.dumps(plan), "utf-8")
        script = str(shutil.copy(launcher.__file__, private))  # the package may be out of sight
        command = [os.path.realpath(sys.executable), "-I", "-S", script, str(private / "plan.json")]
        if backend == "bubblewrap":
            bwrap = self._bwrap or "bwrap"
            return [*bubblewrap.command(bwrap, policy, private, cwd), *command]
        return command


def _restrictions(backend: Backend, policy: Policy, private: Path) -> dict[str, Any]:
    """What the launcher applies itself."""
    abi, rules, calls = launcher.landlock_abi(), None, b""
    if backend == "landlock":
        rules = landlock.rules(policy, private)
        spared = [os.getpid(), -os.getpgrp() or -1, -1]
        calls = seccomp.program(None if policy.network else seccomp.UNIX_SOCKETS, spared)
    elif backend == "bubblewrap":
        if abi >= 6 or policy.programs is not None:
            rules = landlock.rules_within_bubblewrap(policy, private)
        if seccomp.is_supported():
            calls = seccomp.program(None if policy.network else seccomp.NAMESPACED_SOCKETS, [])
    return {
        "confined": backend != "none",
        "abi": abi,
        "landlock": rules,
        "programs": None if policy.programs is None else list(map(str, policy.programs)),
        "seccomp": calls.hex(),
    }
