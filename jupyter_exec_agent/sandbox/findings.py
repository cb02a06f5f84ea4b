"""What reading a kernelspec's command found."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Findings:
    """What a command uses. Paths are as the command names them, with their symlinks."""

    programs: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    """Environments, and the scripts and project files that choose them."""
    environments: list[Path] = field(default_factory=list)
    """Those that it activates, or whose interpreter it names. They need not exist."""
    used: list[Path] = field(default_factory=list)
    """Every path that a command of it reads or runs. Being listed here grants nothing."""
    assigned: list[Path] = field(default_factory=list)
    """Paths that it only puts in variables."""
    variables: dict[str, str] = field(default_factory=dict)
    """What its environment managers need to be told."""
    start_folder: Path | None = None
    """Where it must start, if it depends on that."""
    uses_home: bool = False
    uses_conda: bool = False
    uses_uv: bool = False
    has_ipc: bool = False
    """Whether it ends in a kernel that is known to have the IPC transport."""
