"""The result of reading a kernelspec's command."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Dependencies:
    """What a command needs. Paths are as the command names them, with symlinks unresolved.

    The policy opens `programs` and `readable`. The other paths grant nothing by being listed.
    """

    programs: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    """Environments, and the scripts and project files that choose them."""
    environments: list[Path] = field(default_factory=list)
    """The environments that it activates, or whose interpreter it names. They need not exist."""
    used: list[Path] = field(default_factory=list)
    """Every path that it reads or runs."""
    assigned: list[Path] = field(default_factory=list)
    """Paths that it only puts in variables."""
    variables: dict[str, str] = field(default_factory=dict)
    """Environment variables that uv, conda or pyenv need in order to work in the sandbox."""
    start_folder: Path | None = None
    """The folder in which it must start, if that matters."""
    works_in_project: bool = False
    """Whether it needs the settings of the project's tests and linters."""
    uses_home: bool = False
    uses_conda: bool = False
    uses_uv: bool = False
    has_ipc: bool = False
    """Whether the kernel that it starts is known to support the IPC transport."""
