"""Explains a kernel that did not start, or that started some other Python than its own."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import KernelUnavailable
from .command import KernelCommand
from .filesystem import is_inside, real_path
from .installation import environment_of
from .kernelspec.environment_managers import uv_cache
from .policy import Policy

_FILE_ERROR = re.compile(
    r"No such file|Permission denied|Read-only file|not found|cannot open|does not exist",
    re.IGNORECASE,
)
_PATH = re.compile(r"""/[^\s'"`:,()\0]+""")
_NEEDS_UV_CACHE = re.compile(r"cache|network was disabled|connectivity is disabled", re.IGNORECASE)
# The sandbox has its own of these, so adding them to read_paths would not help.
_VIRTUAL_FOLDERS = (Path("/dev"), Path("/proc"))
_TMP = Path("/tmp")
_MAX_PATHS = 5


@dataclass(frozen=True)
class StartDiagnosis:
    """Finds what went wrong in a local kernel's start, from its command, policy and output."""

    kernel_name: str
    command: KernelCommand
    policy: Policy | None
    """None if the kernel is not confined."""
    secrets: Sequence[Path]

    def failure(self, error: KernelUnavailable, printed: str) -> KernelUnavailable | None:
        """A better error than `error`, if the cause is known."""
        dependencies = self.command.dependencies
        if dependencies.uses_uv and self.policy and _NEEDS_UV_CACHE.search(printed):
            return KernelUnavailable(
                f"uv needs packages that are not in the project's environment. {error.message}",
                "The owner can install them there, as with `uv add --dev ipykernel`, or add "
                f"uv's cache, {uv_cache(os.environ)}, to write_paths.",
            )
        if hidden := self._hidden_among(
            [*_paths_in_errors(printed), *dependencies.used, *dependencies.assigned]
        ):
            return self._hidden_paths_error(hidden, error.message)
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
        """An error if the Python at `prefix`, which the kernel runs, is not the intended one.

        A script whose activation fails goes on with whichever Python is next on its PATH.
        """
        dependencies = self.command.dependencies
        running = os.path.realpath(prefix)
        if running in map(os.path.realpath, dependencies.environments):
            return None
        outcome = f"It started the Python of {prefix}, which may not be the intended one."
        added_to_path = set(search_path.split(os.pathsep)) - set(os.get_exec_path())
        python_folders = [
            Path(folder)
            for folder in sorted(added_to_path)
            if os.path.exists(os.path.join(folder, "python3"))
        ]
        if hidden := self._hidden_among(
            [*_paths_in_errors(printed), *dependencies.used, *python_folders]
        ):
            return self._hidden_paths_error(hidden, outcome)
        missing = not any(map(os.path.exists, dependencies.environments))
        if dependencies.environments and (missing or running == os.path.realpath(sys.prefix)):
            intended = dependencies.environments[-1]
            return KernelUnavailable(
                f"The kernelspec {self.kernel_name!r} did not activate {intended}. "
                f"It started the Python of {prefix} instead. {printed}".strip(),
                "The owner can repair that environment, or name its Python in the kernelspec.",
            )
        return None

    def _hidden_paths_error(self, hidden: list[Path], outcome: str) -> KernelUnavailable:
        paths = ", ".join(map(str, hidden[:_MAX_PATHS]))
        return KernelUnavailable(
            f"The kernelspec {self.kernel_name!r} uses {paths}, which the sandbox hides. {outcome}",
            f"The owner can add {paths} to read_paths (or to write_paths, if it writes there), or "
            "name the environment's own interpreter in the kernelspec.",
        )

    def _hidden_among(self, paths: Iterable[Path]) -> list[Path]:
        """The paths that a setting would open, without any that is inside another."""
        widened = (environment_of(path) or path for path in paths if self._is_hidden(path))
        hidden = list(dict.fromkeys(widened))
        return [path for path in hidden if not any(parent in hidden for parent in path.parents)]

    def _is_hidden(self, path: Path) -> bool:
        real = real_path(path)
        if self.policy is None or self.policy.access(real) or not os.path.exists(real):
            return False
        contains_home = Path.home().resolve().is_relative_to(real)
        cannot_be_opened = real == _TMP or is_inside(real, (*_VIRTUAL_FOLDERS, *self.secrets))
        return path.is_absolute() and not contains_home and not cannot_be_opened


def _paths_in_errors(printed: str) -> list[Path]:
    lines = filter(_FILE_ERROR.search, printed.splitlines())
    return [Path(name.rstrip(".")) for line in lines for name in _PATH.findall(line)]
