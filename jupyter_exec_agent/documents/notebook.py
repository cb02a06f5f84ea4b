"""A person's notebook as it was read, and the files that would hold other cells. It is pure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InvalidArgument
from . import ipynb
from .cells import Cell
from .text_formats import TextNotebook


class NotebookPath(NamedTuple):
    """Where a notebook is."""

    name: str
    """Jupyter's path: from `root_dir`, with slashes."""
    real: Path
    """Absolute, and without symlinks."""


class StoredFile(NamedTuple):
    """One of a notebook's files. Only a Jupytext pair has more than one."""

    path: Path
    content: bytes | None
    """None if it is yet to be made."""
    text_format: TextNotebook | None = None


@dataclass(frozen=True)
class Notebook:
    """Its cells, and what it takes to store others in their place."""

    path: NotebookPath
    cells: list[Cell]
    metadata: dict[str, Any]
    has_ids: bool = False
    """Whether its format gives each cell an id."""
    files: list[StoredFile] = field(default_factory=list)
    """An .ipynb comes first, as Jupytext wants the text to be the newer."""
    why_read_only: str | None = None
    """A sentence, if its format keeps us from changing it."""

    @property
    def kernelspec(self) -> dict[str, Any]:
        kernelspec = self.metadata.get("kernelspec")
        return kernelspec if isinstance(kernelspec, dict) else {}

    @property
    def keeps_outputs(self) -> bool:
        return not all(file.text_format for file in self.files)

    def encode(self, cells: Sequence[Cell]) -> tuple[dict[Path, bytes], list[Cell]]:
        """Each file's new content, and the cells as they will be read from that. It blocks."""
        contents = {}
        stored = list(cells)
        for path, content, text_format in self.files:
            if text_format:
                contents[path] = text_format.with_cells(cells)
                stored = _with_sources_of(text_format.read_cells(contents[path]), cells)
            else:
                contents[path] = ipynb.with_cells(
                    content or ipynb.new_notebook(self.kernelspec), cells
                )
        return contents, stored


def _with_sources_of(read_back: Sequence[Cell], cells: Sequence[Cell]) -> list[Cell]:
    """A text format may drop the blank lines at a cell's ends. It must do no more."""

    def essence(cell: Cell) -> tuple[str, str]:
        return cell["cell_type"], cell["source"].strip()

    if list(map(essence, read_back)) != list(map(essence, cells)):
        raise InvalidArgument(
            "source: this notebook is a text file, from which Jupytext would read other cells.",
            "Leave out cell markers such as `# %%`, empty cells, and blank lines in a row.",
        )
    return [{**cell, "source": read["source"]} for cell, read in zip(cells, read_back, strict=True)]
