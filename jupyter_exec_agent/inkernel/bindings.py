"""Knows the user's variables: which run assigned each, and which of them cannot be saved."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from .protocol import MissingVariable
from .save_guard import STALL_SECS

_WORD = re.compile(r"[^\W\d]\w*")
# IPython sets these, and does not mark them all as its own.
_IPYTHONS_NAME = re.compile(
    r"_(i{1,3}|i\d+|[iod]h|exit_code|_{1,2})|__(builtins?|doc|warningregistry|\w*annotat\w+)__"
)
_RETRY_BACKOFF = 4


@dataclass
class Binding:
    """What is known of a name for as long as it holds the same object."""

    object_id: int
    """Not the object, which must be freed when the code drops it."""
    run_id: str | None
    failure: str | None = None
    """Why it could not be saved, the last time that was tried."""
    failure_count: int = 0
    is_hopeless: bool = False
    """Whether the failure cost too much to risk again."""
    uses_since_failure: int = 0
    stalled_secs: float = 0
    """The time that saves were stuck in it before a run ended them."""

    def on_use(self) -> None:
        self.uses_since_failure += 1

    def on_run_known(self, run_ids: dict[str, str]) -> None:
        self.run_id = run_ids.get(self.run_id or "", self.run_id)

    def on_failure(self, reason: str, *, is_hopeless: bool) -> None:
        self.failure = reason
        self.failure_count += 1
        self.is_hopeless = is_hopeless
        self.uses_since_failure = 0

    def on_stalled(self, secs: float) -> None:
        """If runs come often, no single save waits long enough to see that an object hangs."""
        self.stalled_secs += secs
        if self.stalled_secs > STALL_SECS:
            self.failure = "pickling it takes longer than the pauses between runs"

    def on_saved(self) -> None:
        self.failure = None
        self.stalled_secs = 0

    def is_worth_trying(self, *, thorough: bool) -> bool:
        """Code that names it may have mended it, but each failure makes that less likely."""
        if self.failure is None or self.is_hopeless:
            return self.failure is None
        if thorough or self.stalled_secs > STALL_SECS:
            return thorough
        return bool(self.uses_since_failure >= _RETRY_BACKOFF ** (self.failure_count - 1))


class Bindings:
    """The names in the user's namespace."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._last_run_id: str | None = None
        self._known: dict[str, Binding] = {}

    def __getitem__(self, name: str) -> Binding:
        return self._known[name]

    @property
    def last_run_id(self) -> str | None:
        """An agent's run has its request's id. For a person's, see `rename_runs`."""
        return self._last_run_id

    def after_code(self, request_id: str, code: str) -> None:
        """It looks only at the names in the code, as the namespace grows with every run."""
        self._last_run_id = request_id
        namespace = self._shell.user_ns
        for name in set(_WORD.findall(code)):
            if name in namespace:
                self._note(name, namespace.get(name)).on_use()
            else:
                self._known.pop(name, None)

    def variables(self) -> dict[str, Any]:
        """The user's own. One that no code named is put down to the last run."""
        hidden = self._shell.user_ns_hidden
        found = {
            name: value
            for name, value in dict(self._shell.user_ns).items()
            if isinstance(name, str)
            and not (name in hidden and hidden[name] is value)
            and not _IPYTHONS_NAME.fullmatch(name)
        }
        self._known = {name: self._note(name, value) for name, value in found.items()}
        return found

    def rename_runs(self, run_ids: dict[str, str]) -> None:
        """A person's cell is known by its request until the server says which run that was."""
        for binding in self._known.values():
            binding.on_run_known(run_ids)
        self._last_run_id = run_ids.get(self._last_run_id or "", self._last_run_id)

    def on_restored(self, run_ids: dict[str, str | None]) -> None:
        """Takes the run that had assigned each of the restored names."""
        for name, run_id in run_ids.items():
            self._known[name] = Binding(id(self._shell.user_ns.get(name)), run_id)

    def _note(self, name: str, value: Any) -> Binding:
        binding = self._known.get(name)
        if binding is None or binding.object_id != id(value):
            binding = self._known[name] = Binding(id(value), self._last_run_id)
        return binding


def missing(name: str, reason: str, run_id: str | None) -> MissingVariable:
    return MissingVariable(name=name, reason=reason, run_id=run_id, kept=False)
