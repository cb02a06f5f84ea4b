"""The grants that are in force. They are kept in memory too, as each connection consults them."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import NotFound
from ..hosts import HostPattern
from ..models import AccessKind, AccessRequest
from ..network.rules import HostRule
from ..record.access import AccessEvent, AccessTable, GrantRecord
from ..sandbox.confinement import Confinement
from ..sandbox.policy import GrantedPaths
from ..settings import ExecAgentSettings
from .packages.requirements import name_of


class Grants:
    """The one owner of the grants. A change is stored before it takes effect."""

    def __init__(
        self, table: AccessTable, settings: ExecAgentSettings, confinement: Confinement
    ) -> None:
        self._table = table
        self._confinement = confinement
        self._owners_rules = [
            HostRule(HostPattern.parse(text), allows_private=True)
            for text in settings.allowed_hosts
        ]
        self._numbered: list[tuple[int, GrantRecord]] = []
        self._reload()

    def all(self) -> list[tuple[int, GrantRecord]]:
        """With their sequence numbers, oldest first."""
        return self._numbered

    def get(self, grant_id: str) -> GrantRecord:
        for _, grant in self._numbered:
            if grant.grant_id == grant_id:
                return grant
        raise NotFound(f"There is no grant {grant_id!r}.", "List the grants.")

    def of_session(
        self, session_id: str | None, kind: AccessKind | None = None
    ) -> list[GrantRecord]:
        """Its own and the project's, oldest first. With None, only the project's."""
        return [
            grant
            for _, grant in self._numbered
            if kind in (None, grant.kind)
            and (grant.scope == "project" or grant.session_id == session_id)
        ]

    def labels(self, session_id: str) -> list[str]:
        return [grant.label for grant in self.of_session(session_id)]

    def host_rules(self, session_id: str) -> list[HostRule]:
        return self._owners_rules + [
            HostRule(HostPattern.parse(grant.target), grant.allows_private)
            for grant in self.of_session(session_id, "host")
        ]

    def paths(self, session_id: str) -> GrantedPaths:
        return _paths_of(self.of_session(session_id))

    def all_paths(self) -> GrantedPaths:
        """Those of every session."""
        return _paths_of([grant for _, grant in self._numbered])

    def installations(self, session_id: str | None, environment: str) -> dict[str, list[str]]:
        """The grants of packages that suit this environment, oldest first: each one's id, and
        the names that were asked for."""
        grants = self.of_session(session_id, "package")
        return {
            grant.grant_id: [*map(name_of, grant.target.split())]
            for grant in grants
            if grant.environment == environment
        }

    def has_own_paths(self, session_id: str) -> bool:
        own = (grant for grant in self.of_session(session_id) if grant.scope == "session")
        return any(grant.kind in ("read", "write") for grant in own)

    def add(
        self, grants: Sequence[GrantRecord], request: AccessRequest, event: AccessEvent
    ) -> None:
        self._table.save_request(request, event, grants)
        self._reload()

    def remove(
        self, grant: GrantRecord, event: AccessEvent | None = None, session_ids: Sequence[str] = ()
    ) -> None:
        self._table.remove_grant(grant.grant_id, event, session_ids)
        self._reload()

    def _reload(self) -> None:
        had_any = bool(self._numbered)
        self._numbered = self._table.grants()
        if had_any or self._numbered:
            self._confinement.distrust(self.all_paths().write)


def _paths_of(grants: Sequence[GrantRecord]) -> GrantedPaths:
    def targets(kind: AccessKind) -> frozenset[Path]:
        return frozenset(Path(grant.target) for grant in grants if grant.kind == kind)

    return GrantedPaths(targets("read"), targets("write"))
