"""What a session needs to know of the access that it has been granted."""

from collections.abc import Collection, Sequence
from typing import Protocol

from ..network.rules import HostRule
from ..sandbox.policy import GrantedPaths


class GrantSource(Protocol):
    """Each method takes a session's id, and answers for its own grants and the project's."""

    def labels(self, session_id: str) -> list[str]: ...

    def host_rules(self, session_id: str) -> Sequence[HostRule]: ...

    def paths(self, session_id: str) -> GrantedPaths: ...

    def installations(self, session_id: str, environment: str) -> Collection[str]:
        """The id of each grant of packages that suits this environment, oldest first."""

    def has_own_paths(self, session_id: str) -> bool:
        """Whether it has any that other sessions lack."""
