"""The sentences that tell an agent how to get what the sandbox refused."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .policy import Access


@dataclass(frozen=True)
class Remedies:
    """Each gives the exact call that asks the person, and the setting that the owner has."""

    session_id: str | None
    """None if this session cannot ask."""

    def for_hosts(self, hosts: Sequence[str]) -> str:
        return self._advice("hosts", hosts, "set allowed_hosts or allow_network")

    def for_path(self, path: Path | None, access: Access) -> str:
        """`path` is None if it is unknown, or cannot be granted."""
        owners_way = "add to read_paths or write_paths"
        if access == "write":
            owners_way = "list other existing folders in write_paths"
        return self._advice(access, [str(path)] if path else [], owners_way)

    def call(self, argument: str, values: Sequence[str]) -> str | None:
        if not (self.session_id and values):
            return None
        wanted = f"{argument}={json.dumps(list(values), ensure_ascii=False)}"
        return f'execution_request_access(session_id="{self.session_id}", {wanted}, reason="…")'

    def _advice(self, argument: str, values: Sequence[str], owners_way: str) -> str:
        if call := self.call(argument, values):
            return f"Ask the person with {call}, or the owner can {owners_way}."
        return f"The owner can {owners_way}."


ONLY_SETTINGS = Remedies(None)
