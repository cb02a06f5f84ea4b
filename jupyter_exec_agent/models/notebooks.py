"""A person's own notebooks."""

from typing import Literal

from pydantic import Field

from .base import Model
from .cells import NotebookCell
from .runs import Notice, Run

CellAction = Literal["replace", "insert", "delete", "move"]


class NotebookContent(Model):
    """A notebook's outline, or some of its cells in full."""

    path: str
    cell_count: int
    kernel_name: str | None
    cells: list[NotebookCell]
    failing: list[int]
    """The numbers of the cells that end in an error, listed or not. At most 100."""
    failures: list[NotebookCell]
    """In an outline: the first three of those, each with its source and its error."""
    next_start: int | None = None
    """If the outline did not fit: pass it as `start` for the rest."""
    not_shown: str | None = None
    """If the chosen cells did not fit: pass it as `cells` for the rest."""
    is_open: bool
    """Whether it is open in a browser."""
    has_unsaved_changes: bool
    """If so, the cells are those on the screen."""
    selected: int | None
    """The number of the cell that the person has selected."""
    selected_cell_id: str | None
    notices: list[Notice]


class EditedCell(NotebookCell):
    """A cell after an edit. A deleted one is as it was."""

    path: str
    action: CellAction
    run_id: str | None
    """The edit's entry in the record. Null if the notebook was so already."""
    cell_count: int
    is_new_notebook: bool
    diff: str
    notices: list[Notice]


class CellRun(Run):
    """The run of one cell. Unless it is the last, its text is cut shorter than a Run's."""

    number: int
    cell_id: str
    hash: str


class NotebookRuns(Model):
    """The runs of a notebook's cells, in order."""

    path: str
    status: Literal["completed", "failed", "running"]
    """While it is `running`, the same call waits for it again."""
    runs: list[CellRun]
    not_run: str | None
    """The cells that follow, as `cells` takes them."""
    failed_cell: NotebookCell | None
    """The one at which it stopped, with its source."""
    outputs_written: list[int]
    """The numbers of the cells whose outputs are in the notebook."""
    notices: list[Notice]


class CellMark(Model):
    """What agents did to one cell since the person last looked."""

    mark_id: int
    action: CellAction
    session_id: str
    run_id: str
    """Of the latest edit."""
    before: str
    after: str
    """The sources."""
    number: int
    cell_id: str
    source: str
    """These three find the cell in the saved notebook. A deleted cell has its neighbour's."""
    can_revert: bool
    """False if the cell has been changed since."""


class CellMarks(Model):
    """The edits of a notebook that wait for the person's review."""

    marks: list[CellMark] = Field(default_factory=list)


class Mergeability(Model):
    """Whether a tab may merge a notebook's newer file without asking the person."""

    can_merge: bool
