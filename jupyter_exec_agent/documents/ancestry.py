"""Which versions of a notebook's file grew from which. It is kept only in memory.

A tab may merge a file that grew from the one that it knows, by an agent's edits and by other tabs'
saves. Any other, as after `git checkout`, may lack work that is on the screen.
"""

from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

_MAX_FILES = 200
_MAX_STEPS = 2000


@dataclass
class _Steps:
    pairs: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=_MAX_STEPS))
    has_agent: bool = False


class Ancestry:
    """A version is the contents manager's hash of the file."""

    def __init__(self) -> None:
        self._by_file: dict[Path, _Steps] = {}

    def admit_agent(self, file: Path) -> None:
        self._steps_of(file).has_agent = True

    def add(self, file: Path, old: str, new: str) -> None:
        if old != new:
            self._steps_of(file).pairs.append((old, new))

    def can_merge(self, file: Path, old: str, new: str) -> bool:
        """Never in a notebook that no agent works on, where Lab must behave as it always does."""
        steps = self._by_file.get(file)
        if steps is None or not steps.has_agent:
            return False
        reached = {old}
        for before, after in steps.pairs:
            if before in reached:
                reached.add(after)
        return new in reached

    def _steps_of(self, file: Path) -> _Steps:
        """The file that was used longest ago makes room."""
        steps = self._by_file[file] = self._by_file.pop(file, _Steps())
        if len(self._by_file) > _MAX_FILES:
            del self._by_file[next(iter(self._by_file))]
        return steps
