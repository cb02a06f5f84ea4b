"""Explains a kernel that did not start, or that started some other Python than its own."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import KernelUnavailable
from . import managers
from .command import KernelCommand
from .installation import environment_of
from .policy import Policy

_COMPLAINT = re.compile(
    r"No such file|Permission denied|Read-only file|not found|cannot open|does not exist",
    re.IGNORECASE,
)
_PATH = re.compile(r"""/[^\s'"`:,()\0]+""")
_NEEDS_UV_CACHE = re.compile(r"cache|network was disabled|connectivity is disabled", re.IGNORECASE)
_SYSTEM_VIEWS = (Path("/dev"), Path("/proc"), Path("/tmp"))
_MAX_PATHS = 5


@dataclass(frozen=True)
class StartDiagnosis:
    """Judges one start of a local kernel from its command, its policy and what it printed."""

    kernel_name: str
    command: KernelCommand
    policy: Policy | None
    """None if the kernel is not confined."""
    secrets: Sequence[Path]

    def failure(self, error: KernelUnavailable, printed: str) -> KernelUnavailable | None:
        """A better error than `error`, if the cause is known."""
        found = self.command.found
        if found.uses_uv and self.policy and _NEEDS_UV_CACHE.search(printed):
            return KernelUnavailable(
                f"uv needs packages that are not in the project's environment. {error.message}",
                "The owner can install them there, as with `uv add --dev ipykernel`, or add "
                f"uv's cache, {managers.uv_cache(os.environ)}, to write_paths.",
            )
        if hidden := self._hidden([*_complained_of(printed), *found.used, *found.assigned]):
            return self._needs(hidden, error.message)
        if self.policy and self.policy.programs is not None and "Permission denied" in printed:
            return KernelUnavailable(
                error.message, "The owner can add the programs that it runs to allowed_commands."
            )
        if "No module named" in printed and "ipykernel" in printed:
            return KernelUnavailable(
                error.message, "The owner can install ipykernel in the kernel's environment."
            )
        if "no package called" in printed and self.policy:
            return KernelUnavailable(
                error.message,
                "If the package is installed, the owner can name its library in R_LIBS_USER, "
                "in ~/.Renviron or in the kernelspec's env.",
            )
        return None

    def wrong_python(self, prefix: str, search_path: str, printed: str) -> KernelUnavailable | None:
        """A script whose activation fails goes on with whichever Python is next on its PATH."""
        found, running = self.command.found, os.path.realpath(prefix)
        if running in map(os.path.realpath, found.environments):
            return None
        outcome = f"It started the Python of {prefix}, which may not be the one that it means."
        added = set(search_path.split(os.pathsep)) - set(os.get_exec_path())
        pythons = [Path(at) for at in sorted(added) if os.path.exists(os.path.join(at, "python3"))]
        if hidden := self._hidden([*_complained_of(printed), *found.used, *pythons]):
            return self._needs(hidden, outcome)
        missing = not any(map(os.path.exists, found.environments))
        if found.environments and (missing or running == os.path.realpath(sys.prefix)):
            return KernelUnavailable(
                f"The kernelspec {self.kernel_name!r} did not activate {found.environments[-1]}. "
                f"It started the Python of {prefix} instead. {printed}".strip(),
                "The owner can repair that environment, or name its Python in the kernelspec.",
            )
        return None

    def _needs(self, hidden: list[Path], outcome: str) -> KernelUnavailable:
        paths = ", ".join(map(str, hidden[:_MAX_PATHS]))
        return KernelUnavailable(
            f"The kernelspec {self.kernel_name!r} uses {paths}, which the sandbox hides. {outcome}",
            f"The owner can add {paths} to read_paths (or to write_paths, if it writes there), or "
            "name the environment's own interpreter in the kernelspec.",
        )

    def _hidden(self, paths: Iterable[Path]) -> list[Path]:
        """Those that exist and that a setting would open, less any inside another of them."""
        whole = (environment_of(path) or path for path in paths if self._is_hidden(path))
        hidden = list(dict.fromkeys(whole))
        return [path for path in hidden if not any(parent in hidden for parent in path.parents)]

    def _is_hidden(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        if self.policy is None or self.policy.access(real) or not os.path.exists(real):
            return False
        return path.is_absolute() and not (
            Path.home().resolve().is_relative_to(real)
            or real in _SYSTEM_VIEWS
            or any(map(real.is_relative_to, (*_SYSTEM_VIEWS[:2], *self.secrets)))
        )


def _complained_of(printed: str) -> list[Path]:
    lines = filter(_COMPLAINT.search, printed.splitlines())
    return [Path(name.rstrip(".")) for line in lines for name in _PATH.findall(line)]
