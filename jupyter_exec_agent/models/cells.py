"""A cell of a person's notebook."""

from .base import Model


class CellOrigin(Model):
    """The cell whose code a run is."""

    path: str
    """The notebook's, from Jupyter's `root_dir`."""
    number: int
    cell_id: str
    cells_left: int
    """How many were to run after it."""
    is_start: bool = False
    """Whether it began a run of the whole notebook, and so went back to that one's folder."""


class OutputFile(Model):
    """A copy, in the workspace, of a plot or a large output that a notebook holds."""

    path: str
    mime: str
    size_bytes: int
    summary: str


class CellOutput(Model):
    """One output, as bounded text."""

    kind: str
    """stdout, stderr, result, display, error, attachment, or omitted for those left out."""
    text: str
    file: OutputFile | None = None


class NotebookCell(Model):
    """One cell. An outline has only the fields up to `failed`."""

    number: int
    """From 1."""
    cell_id: str
    """If the file stores none, it comes from the cell's content, and changes with that."""
    cell_type: str
    hash: str
    """Of its type and source. Pass it to `notebook_edit`."""
    summary: str
    """A line on its source and outputs."""
    failed: bool
    """Whether it has an error among its outputs."""
    source: str | None = None
    source_truncated: bool = False
    execution_count: int | None = None
    outputs: list[CellOutput] | None = None
    outputs_by: str | None = None
    """The agent's run that gave the outputs, if one did."""
