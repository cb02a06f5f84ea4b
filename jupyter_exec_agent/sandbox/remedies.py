"""The sentences that tell an agent how to get what the sandbox refused."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .policy import Access

_KINDS = {"hosts": "host", "packages": "package", "read": "read", "write": "write"}
_TURNED_DOWN = "The person has denied or revoked that. Ask again only if they tell you to."


@dataclass(frozen=True)
class Remedies:
    """Each gives the exact call that asks the person, and the setting that the owner has."""

    session_id: str | None
    """None if this session cannot ask."""
    get_turned_down: Callable[[], Collection[tuple[str, str]]] = frozenset
    """The kind and target of each thing to which the person's last answer was no."""

    def for_hosts(self, hosts: Sequence[str]) -> str:
        """`hosts` is empty if they are not known."""
        owners_way = "the owner can set allowed_hosts or allow_network"
        if self.session_id and not hosts:
            return f"Ask for its name:port with execution_request_access, or {owners_way}."
        return self._advice("hosts", hosts, owners_way)

    def for_path(self, path: Path | None, access: Access) -> str:
        """`path` is None if it is unknown, or cannot be granted."""
        owners_way = "the owner can add to read_paths or write_paths"
        if access == "write":
            owners_way = "the owner can list other existing folders in write_paths"
        return self._advice(access, [str(path)] if path else [], owners_way)

    def for_replaced(self, path: Path, access: Access) -> str | None:
        """For a path that a rule opened, and that is now another file or folder."""
        call = self.call(access, [str(path)])
        return call and (
            f"{path} was replaced or made after this kernel started. This opens it again, without "
            f"asking the person: {call}."
        )

    def for_packages(self, packages: Sequence[str]) -> str:
        """`packages` is empty if their names are not known."""
        if self.session_id and not packages:
            return "Ask for the packages by name with execution_request_access."
        return self._advice("packages", packages, None)

    def call(self, argument: str, values: Sequence[str]) -> str | None:
        return self.call_for({argument: values})

    def call_for(self, arguments: Mapping[str, Sequence[str]]) -> str | None:
        wanted = ", ".join(
            f"{argument}={json.dumps(list(values), ensure_ascii=False)}"
            for argument, values in arguments.items()
            if values
        )
        if not (self.session_id and wanted):
            return None
        return f'execution_request_access(session_id="{self.session_id}", {wanted}, reason="…")'

    def _advice(self, argument: str, values: Sequence[str], owners_way: str | None) -> str:
        open_values = [value for value in values if not self._was_turned_down(argument, value)]
        if values and not open_values:
            return _TURNED_DOWN
        call = self.call(argument, open_values)
        advice = ", or ".join(filter(None, [call and f"ask the person with {call}", owners_way]))
        return f"{advice[:1].upper()}{advice[1:]}."

    def _was_turned_down(self, argument: str, value: str) -> bool:
        return any(
            kind == _KINDS[argument] and (value == target or value.startswith(f"{target}/"))
            for kind, target in self.get_turned_down()
        )


ONLY_SETTINGS = Remedies(None)
