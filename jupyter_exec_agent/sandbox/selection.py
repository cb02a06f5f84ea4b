"""Chooses the back end, by trying each one that the `isolation` setting allows."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from ..models import Isolation
from ..settings import ExecAgentSettings
from .backends import CONFINING_BACKENDS
from .backends.protocol import FindProgram, SandboxBackend
from .backends.unconfined import Unconfined, unconfined
from .launch_plan import write_plan
from .policy_builder import PolicyBuilder
from .private_folders import temporary_root

# What no back end stops.
_SHARED_WORKSPACE = (
    "Changing other sessions' files and packages in the workspace, and filling the disk."
)
_OPEN_NETWORK = "Reaching any address, the server's own too."

_PROBE_TIMEOUT_SECS = 60
_MAX_ERROR_CHARS = 300


@dataclass(frozen=True)
class BackendSelector:
    """Finds out which back ends work on this machine. Its methods block while they do."""

    settings: ExecAgentSettings
    project: Path
    policies: PolicyBuilder
    find_program: FindProgram

    def select(self) -> Isolation:
        """Describe the first back end that works, or say why none does."""
        wanted = self.settings.isolation
        if wanted == Unconfined.name:
            return unconfined("the owner set isolation to none")
        problems = []
        for backend in CONFINING_BACKENDS.values():
            if wanted in (backend.name, "auto", "required"):
                problem = self.probe(backend)
                if not problem:
                    return self._describe(backend)
                problems.append(f"{backend.name}: {problem}")
        return unconfined("; ".join(problems))

    def probe(self, backend: SandboxBackend) -> str | None:
        """Run an empty program in a back end. Return why that failed, or None if it worked."""
        if missing := backend.missing_requirement(self.find_program):
            return missing
        base_policy = self.policies.build()
        policy = replace(base_policy, write=(), programs=None)
        empty_program = [sys.executable, "-ISc", ""]
        try:
            with tempfile.TemporaryDirectory(dir=temporary_root(base_policy)) as folder:
                private = Path(folder)
                launch = write_plan(backend, policy, empty_program, {"HOME": folder}, private)
                prefix = backend.command_prefix(policy, private, private, self.find_program)
                result = subprocess.run(
                    [*prefix, *launch],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_PROBE_TIMEOUT_SECS,
                    check=False,
                )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)[-_MAX_ERROR_CHARS:]
        if result.returncode == 0:
            return None
        printed = " ".join(result.stderr.decode(errors="replace").split())
        return printed[-_MAX_ERROR_CHARS:] or "the probe failed"

    def _describe(self, backend: SandboxBackend) -> Isolation:
        network = self.settings.allow_network
        policy = self.policies.build(nested_rules=not backend.grants_only)
        not_stopped = [*backend.not_stopped(policy, self.project), _SHARED_WORKSPACE]
        if network:
            not_stopped.append(_OPEN_NETWORK)
        return Isolation(
            backend=backend.name,
            network=network,
            description=f"confined by {backend.name}, network {'on' if network else 'off'}",
            not_stopped=not_stopped,
        )
