"""A hook that puts the hosts that each run reached in its record, and remembers its refusals."""

from collections.abc import Callable, Sequence

from ..hosts import Target
from ..models import Notice
from ..network.rules import HostRule, Refused
from ..runs.hooks import RunHook
from ..runs.live import LiveRun

_MAX_NAMED = 5


class NetworkActivity(RunHook):
    """A session's `NetworkOwner`. Traffic between two runs counts as the earlier one's."""

    def __init__(
        self,
        rules: Callable[[], Sequence[HostRule]],
        add_host: Callable[[str, str], None],
    ) -> None:
        """`add_host` takes a run's id and a host that it reached."""
        self.rules = rules
        self._add_host = add_host
        self._run_id: str | None = None
        self._reached: set[Target] = set()
        self._refusals: dict[str, Refused] = {}
        self._failures: dict[Target, str] = {}

    async def before_run(self, run: LiveRun) -> list[Notice]:
        self._run_id = run.id
        self._reached.clear()
        self._refusals.clear()
        self._failures.clear()
        return []

    def on_traffic(self, target: Target) -> None:
        if self._run_id and target not in self._reached:
            self._reached.add(target)
            self._add_host(self._run_id, str(target))

    def on_refused(self, refusal: Refused) -> None:
        if len(self._refusals) < _MAX_NAMED:
            self._refusals[str(refusal)] = refusal

    def on_unreachable(self, target: Target, cause: str) -> None:
        if len(self._failures) < _MAX_NAMED:
            self._failures[target] = f"{target} is granted, but could not be reached: {cause}."

    def on_cut(self, target: Target) -> None:
        if len(self._failures) < _MAX_NAMED:
            self._failures[target] = (
                f"A revocation cut a connection to {target}, so what code read may be incomplete."
            )

    @property
    def refusals(self) -> list[Refused]:
        """The first few of this run."""
        return list(self._refusals.values())

    def explain_failures(self) -> str:
        return " ".join(self._failures.values())

    @property
    def used_proxy(self) -> bool:
        """If so, the proxy knows better than an error's text whether the sandbox was at fault."""
        return bool(self._reached or self._refusals or self._failures)
