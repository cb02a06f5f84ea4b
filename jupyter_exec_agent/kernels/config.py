"""The description of a kernel that is to be started."""

from dataclasses import dataclass
from pathlib import Path

from ..models import Isolation
from ..sandbox.command import KernelCommand
from ..sandbox.policy import NO_PATHS, GrantedPaths, Policy
from .project import ProjectSetup


@dataclass(frozen=True)
class KernelConfig:
    """All that makes one kernel differ from another. Equal configs give interchangeable kernels."""

    kernel_name: str
    cwd: Path
    policy: Policy | None
    """None for a remote kernel."""
    isolation: Isolation
    env: dict[str, str]
    workspace_generation: int
    """See `WorkspaceTracker`."""
    command: KernelCommand | None = None
    """None for a remote kernel."""
    granted: GrantedPaths = NO_PATHS
    project: ProjectSetup | None = None
    """None unless it works in the project."""

    @property
    def is_local(self) -> bool:
        """Whether our provisioner is to start it. See `KernelCapabilities.is_local`."""
        return self.policy is not None
