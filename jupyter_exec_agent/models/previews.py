"""Files and outputs, as a front end shows them to a person."""

from typing import Literal

from pydantic import Field

from .base import Model

FileKind = Literal[
    "page",
    "plotly",
    "vega",
    "table",
    "markdown",
    "notebook",
    "image",
    "audio",
    "video",
    "text",
    "binary",
]


class FilePreview(Model):
    """How to show a file."""

    path: str
    mime: str
    size_bytes: int
    kind: FileKind
    """`page` is HTML. `plotly` and `vega` are a chart's JSON."""
    encoding: str | None
    """The Python codec in which to read it, if it is text."""


class TablePage(Model):
    """Some rows of a CSV or Parquet file, as text."""

    columns: list[str]
    """The names of the first 200 columns."""
    rows: list[list[str | None]]
    """A cell is cut at 500 characters, and is null where Parquet has no value."""
    start_row: int
    next_row: int | None
    """To read on, pass this as `start_row`."""
    total_rows: int | None
    """Null for a CSV over 8 MiB, except on its last page."""
    total_columns: int
    title_lines: list[str] = Field(default_factory=list)
    """What a CSV has above its header."""
    guessed_encoding: str | None = None
