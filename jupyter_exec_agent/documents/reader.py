"""Reads a notebook as the person sees it: from their screen, or else from its file."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from ..models import Notice
from ..sandbox.file_access import FileAccess
from ..workers import FILES
from . import ipynb
from .ancestry import Ancestry
from .cells import Cell
from .jupyter import Jupyter
from .loader import NotebookLoader, without_ids
from .notebook import Notebook
from .rooms import Room
from .tabs import TabAnswer, Tabs

SILENT_TAB = Notice(
    code="tab_silent",
    message="A browser tab has this notebook open, but is asleep or busy, so any unsaved typing "
    "there was not seen. It is kept, and merged when the tab answers.",
)
_TWO_VERSIONS = Notice(
    code="unsaved_in_two_tabs",
    message="Several browser tabs have unsaved changes. This is the one that was used last.",
)


@dataclass(frozen=True)
class Shown:
    """A notebook, and what the person is doing in it."""

    notebook: Notebook
    is_open: bool
    has_unsaved_cells: bool
    selected_index: int | None
    notices: list[Notice]


class NotebookReader:
    """It changes nothing, and needs no record."""

    def __init__(self, jupyter: Jupyter, root: Path) -> None:
        self.jupyter = jupyter
        self.loader = NotebookLoader(jupyter, root)
        self.ancestry = Ancestry()
        self.tabs = Tabs(root, self.ancestry)

    async def read(self, given: str, access: FileAccess) -> Shown:
        path = await FILES.run(self.loader.locate, given)
        notebook = await self.loader.load(path, access)
        replies = await self.tabs.ask_all("look", self.loader.files_of(path))
        answers = sorted(filter(None, replies), key=lambda answer: answer.idle_ms)
        unsaved = [answer for answer in answers if answer.has_unsaved_cells]
        room = await Room.of(self.jupyter, path)
        cells = room.cells() if room else await FILES.run(_cells_shown, [*unsaved, *answers])
        if cells is not None:
            has_ids = notebook.has_ids and all("id" in cell for cell in notebook.cells)
            notebook = dataclasses.replace(notebook, cells=cells if has_ids else without_ids(cells))
        notices = [_TWO_VERSIONS] if len(unsaved) > 1 else []
        if None in replies and not room:
            notices.append(SILENT_TAB)
        selected_index = _find_selected(notebook.cells, answers[0]) if answers else None
        return Shown(notebook, bool(replies), bool(unsaved), selected_index, notices)


def _cells_shown(answers: list[TabAnswer]) -> list[Cell] | None:
    content = next((answer.content for answer in answers if answer.content), None)
    return ipynb.cells_of(content) if content else None


def _find_selected(cells: list[Cell], answer: TabAnswer) -> int | None:
    """The cells may be from another tab, or from a newer file."""
    selected = answer.selected_index
    if selected is None:
        return None
    same = (index for index, cell in enumerate(cells) if cell["source"] == answer.selected_source)
    return min(same, key=lambda index: abs(index - selected), default=None)
