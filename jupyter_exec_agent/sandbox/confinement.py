"""Chooses the back end, and wraps a kernel's command in it."""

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
from typing import Literal

from ..errors import IsolationUnavailable
from ..models import Isolation
from ..settings import ExecAgentSettings, Places
from . import bubblewrap, landlock, launcher
from .policy import Policy, environment, policy_for, secret_paths

Backend = Literal["bubblewrap", "landlock", "none"]
_SHARED = "Changing other sessions' files in the workspace, and filling the disk."


def unconfined(reason: str) -> Isolation:
    return Isolation(
        backend="none",
        network=True,
        description=f"not confined: {reason}",
        not_stopped=["Anything that the kernel's user can do."],
    )


class Confinement:
    def __init__(
        self, settings: ExecAgentSettings, places: Places, config_files: Iterable[str] = ()
    ) -> None:
        self.secrets = secret_paths(places, config_files)
        self._settings, self._places = settings, places

    @functools.cached_property
    def isolation(self) -> Isolation:
        """What holds here. The first use runs the probes, which blocks for a moment."""
        settings = self._settings
        if settings.isolation == "none":
            return unconfined("the owner set isolation to none")
        gaps = []
        backend: Backend
        for backend in ("bubblewrap", "landlock"):
            if settings.isolation not in (backend, "auto", "required"):
                continue
            if gap := self.probe(backend):
                gaps.append(f"{backend}: {gap}")
                continue
            in_project = self._places.root.is_relative_to(self._places.workspace)
            open_ends = landlock.not_stopped(launcher.landlock_abi(), in_project)
            return Isolation(
                backend=backend,
                network=settings.allow_network,
                description=f"confined by {backend}, network {'on' if settings.allow_network else 'off'}",
                not_stopped=[
                    *(open_ends if backend == "landlock" else bubblewrap.NOT_STOPPED),
                    _SHARED,
                    *["Reaching any address, the server's own too."] * settings.allow_network,
                ],
            )
        return unconfined("; ".join(gaps))

    def check(self) -> None:
        """Refuse if the owner asked for more than can be enforced."""
        settings, confined = self._settings, self.isolation.backend != "none"
        if not confined and settings.isolation not in ("auto", "none"):
            raise IsolationUnavailable(
                f"isolation is {settings.isolation!r}, but code is {self.isolation.description}.",
                "The owner can run `jupyter exec-agent doctor` for the remedy.",
            )
        if settings.allowed_commands is not None and not (confined and launcher.landlock_abi()):
            raise IsolationUnavailable(
                "allowed_commands needs confinement and Landlock, and one is missing here.",
                "The owner can run `jupyter exec-agent doctor`, or unset allowed_commands.",
            )

    def probe(self, backend: Backend) -> str | None:
        """Why a back end does not work here, found by running it. None if it works."""
        if sys.platform != "linux":
            return "needs Linux"
        if backend == "bubblewrap" and not shutil.which("bwrap"):
            return "bwrap is not installed"
        if backend == "landlock" and launcher.landlock_abi() < 2:
            return "this Linux kernel lacks it, or is older than 5.19"
        if backend == "landlock" and platform.machine() not in launcher.MACHINES:
            return f"not supported on {platform.machine()}"
        with tempfile.TemporaryDirectory() as folder:
            private = Path(folder).resolve()
            argv = [sys.executable, "-ISc", ""]
            policy = replace(self.policy(sys.executable), write=(), programs=None)
            command = self._wrap(backend, policy, argv, {"HOME": folder}, private, private)
            try:
                tried = subprocess.run(command, capture_output=True, timeout=20, check=False)
            except (OSError, subprocess.TimeoutExpired) as error:
                return str(error)
        if tried.returncode == 0:
            return None
        return tried.stderr.decode(errors="replace").strip()[-300:] or "the probe failed"

    def policy(self, program: str, resource_dir: str = "") -> Policy:
        return policy_for(self._settings, self._places, self.secrets, program, resource_dir)

    def environment(self) -> dict[str, str]:
        return environment(self._settings, self._places.workspace, os.environ)

    def wrap(
        self, policy: Policy, argv: list[str], env: Mapping[str, str], private: Path, cwd: Path
    ) -> list[str]:
        """The command that runs `argv` confined. `private` is an empty folder of its own."""
        return self._wrap(self.isolation.backend, policy, argv, env, private, cwd)

    def _wrap(
        self,
        backend: Backend,
        policy: Policy,
        argv: list[str],
        env: Mapping[str, str],
        private: Path,
        cwd: Path,
    ) -> list[str]:
        (private / "tmp").mkdir()
        plan = {
            "argv": argv,
            # In the plan, so that a variable such as LD_PRELOAD acts only once confined.
            "env": {**env, "TMPDIR": str(private / "tmp"), "IPYTHONDIR": str(private / "ipython")},
            "server": os.getpid(),
            "confined": backend != "none",
            "network": policy.network,
            "landlock": landlock.rules(policy, private, self.secrets) if backend == "landlock" else None,
            "programs": None if policy.programs is None else list(map(str, policy.programs)),
        }
        (private / "plan.json").write_text(json.dumps(plan))
        script = shutil.copy(launcher.__file__, private)  # the package may be out of sight
        command = [os.path.realpath(sys.executable), "-I", "-S", script, str(private / "plan.json")]
        if backend == "bubblewrap":
            return bubblewrap.command(shutil.which("bwrap") or "bwrap", policy, private, cwd) + command
        return command
