"""The browser tabs in which a notebook is open, and what the server asks of them.

The plugin's `notebooks/` is the other side. A tab acknowledges each question at once, and then
answers it. One that does not is not waited for again until it speaks, and catches up by itself.
"""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from ..sandbox.filesystem import real_path
from .ancestry import Ancestry

_ACKNOWLEDGE_SECS = 5
_ANSWER_SECS = 20

Question = Literal["look", "prepare", "merge"]
"""Say what is on the screen; save, and hold further saves; merge the file, and save freely."""


class TabAnswer(BaseModel):
    """Each question has some of these fields."""

    content: dict[str, Any] | None = None
    """The notebook, if it may differ from the file."""
    has_unsaved_cells: bool = False
    selected_index: int | None = None
    selected_source: str = ""
    idle_ms: float = 0
    """Since the person last did something in it."""
    typed_sources: list[str] = []
    """Of the cells that had unsaved typing, or the cursor."""
    conflict_count: int = 0
    is_out_of_date: bool = False
    """Whether another program has changed the file, which it therefore does not merge."""
    error: str | None = None


class TabSave(BaseModel):
    """The hashes of a file before and after a tab saved it."""

    path: str
    old: str
    new: str


class TabMessage(BaseModel):
    """What a tab sends: its notebooks, a save, an acknowledgement, or an answer."""

    saved: TabSave | None = None
    paths: list[str] | None = None
    id: int | None = None
    answer: TabAnswer | None = None


@dataclass
class _Asked:
    acknowledged: asyncio.Event = field(default_factory=asyncio.Event)
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    answer: TabAnswer | None = None


class Tab:
    """One connection from Lab."""

    def __init__(
        self, root: Path, ancestry: Ancestry, send: Callable[[dict[str, Any]], None]
    ) -> None:
        self.names: dict[Path, str] = {}
        """The path under which it has opened each notebook, by the real one."""
        self._root = root
        self._ancestry = ancestry
        self._send = send
        self._is_silent = False
        self._numbers = itertools.count(1)
        self._asked: dict[int | None, _Asked] = {}

    def on_message(self, message: TabMessage) -> None:
        self._is_silent = False
        if message.paths is not None:
            self.names = {real_path(self._root / name): name for name in message.paths}
        if saved := message.saved:
            self._ancestry.add(real_path(self._root / saved.path), saved.old, saved.new)
        if asked := self._asked.get(message.id):
            asked.acknowledged.set()
            if message.answer:
                asked.answer = message.answer
                asked.answered.set()

    def on_close(self) -> None:
        self.names = {}
        for asked in self._asked.values():
            asked.acknowledged.set()
            asked.answered.set()

    async def ask(self, question: Question, notebook: Path) -> TabAnswer | None:
        """None if it is silent. One that has closed the notebook gives an empty answer."""
        if notebook not in self.names:
            return TabAnswer()
        number = next(self._numbers)
        # When it wakes, it must not begin to hold its saves for an edit that is long over.
        if question == "merge" or not self._is_silent:
            self._send({"id": number, "question": question, "path": self.names[notebook]})
        if self._is_silent:
            return None
        asked = self._asked[number] = _Asked()
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(asked.acknowledged.wait(), _ACKNOWLEDGE_SECS)
                await asyncio.wait_for(asked.answered.wait(), _ANSWER_SECS)
        finally:
            del self._asked[number]
        if not asked.answered.is_set():
            self._is_silent = True
            return None
        return asked.answer or TabAnswer()


class Tabs:
    """The tabs that are connected. It needs no record, as most servers never see an agent."""

    def __init__(self, root: Path, ancestry: Ancestry) -> None:
        self._ancestry = ancestry
        self._root = root
        self._tabs: list[Tab] = []

    def connect(self, send: Callable[[dict[str, Any]], None]) -> Tab:
        self._tabs.append(Tab(self._root, self._ancestry, send))
        return self._tabs[-1]

    def disconnect(self, tab: Tab) -> None:
        self._tabs.remove(tab)
        tab.on_close()

    def showing(self, files: Sequence[Path]) -> list[tuple[Tab, Path]]:
        """A Jupytext pair can be open under the name of either file."""
        return [(tab, file) for tab in self._tabs for file in files if file in tab.names]

    async def ask_all(self, question: Question, files: Sequence[Path]) -> list[TabAnswer | None]:
        return await asyncio.gather(*(tab.ask(question, file) for tab, file in self.showing(files)))

    async def ask_in_turn(
        self, question: Question, files: Sequence[Path]
    ) -> list[TabAnswer | None]:
        return [await tab.ask(question, file) for tab, file in self.showing(files)]
