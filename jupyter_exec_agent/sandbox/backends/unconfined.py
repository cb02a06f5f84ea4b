"""The back end that enforces nothing. The launcher still cleans up the kernel's processes."""

from pathlib import Path

from ...models import Isolation
from ..policy import Policy
from .protocol import BackendName, FindProgram, Restrictions

_NOT_STOPPED = "Anything that the kernel's user can do."


class Unconfined:
    """Used when the owner turns isolation off, or when no other back end works."""

    name: BackendName = "none"
    title = "no sandbox"
    confines = False
    has_own_network = False
    grants_only = False

    def missing_requirement(self, find_program: FindProgram) -> str | None:
        return None

    def status(self) -> str:
        return "works"

    def remedy(self) -> str:
        return ""

    def not_stopped(self, policy: Policy, project: Path) -> list[str]:
        return [_NOT_STOPPED]

    def prepare_server(self) -> None:
        pass

    def command_prefix(
        self, policy: Policy, private: Path, cwd: Path, find_program: FindProgram
    ) -> list[str]:
        return []

    def read_only_prefix(self, find_program: FindProgram) -> list[str]:
        return []

    def restrictions(self, policy: Policy, private: Path) -> Restrictions:
        return Restrictions()


def unconfined(reason: str) -> Isolation:
    """Describe a kernel that is not confined, and say why."""
    return Isolation(
        backend=Unconfined.name,
        network=True,
        description=f"not confined: {reason}",
        not_stopped=[_NOT_STOPPED],
    )
