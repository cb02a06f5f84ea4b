"""Gives each data frame that a run turns into text a dense form too, for a model to read.

pandas and polars pad every cell, wrap long rows and hide the middle columns. What they print stays
as it is. The server swaps that exact text for the dense form, which is CSV, in a model's reply.
"""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from . import patches
from .request import CurrentRequest
from .text import valid_text

# These bound the work that a loop of prints can cause, and the size of the report.
_MAX_TABLES = 50
_MAX_TOTAL_CHARS = 200_000
_MAX_ROWS = 1000
# As pandas does by default: all of up to 60 rows, and else 5 from each end.
_WHOLE_ROWS = 60
_END_ROWS = 5
_POLARS_CELL_CHARS = 50
# The lines of polars' text that are not rows: the shape, the header and the borders.
_POLARS_FRAME_LINES = 8
# The arguments of pandas' `to_string` that choose how much is shown, and not how a value looks.
_LAYOUT_OPTIONS = {
    "index",
    "max_rows",
    "min_rows",
    "max_cols",
    "max_colwidth",
    "line_width",
    "show_dimensions",
}
_FOOTER_BYTES = 120
_TRAILING_ZEROS = re.compile(r"(\.\d+?)0+(?=e|$)")
_NEEDS_QUOTES = re.compile(r'[,"]|^\s|\s$|^(?:|null|None|NaN|nan)$')

Column = list[str]
"""A header, and then a cell for each row that may be shown."""


class _Table(NamedTuple):
    shape: tuple[int, int]
    labels: list[Column]
    """The columns of the index."""
    columns: Iterator[Column]
    """Each is formatted on demand, as few of a very wide table's fit."""
    note: str = ""


class TableObserver:
    """Notes the tables of an agent's run in the request's state."""

    def __init__(self, shell: Any, current: CurrentRequest) -> None:
        self._shell = shell
        self._current = current
        patches.call_after_import("pandas", self._patch_pandas)
        patches.call_after_import("polars", self._patch_polars)

    def _patch_pandas(self) -> None:
        patches.observe_pandas_text(
            lambda frame, text, options: self._note(
                frame, text, lambda: _pandas_table(frame, options)
            )
        )

    def _patch_polars(self) -> None:
        patches.observe_polars_text(
            lambda frame, text: self._note(frame, text, lambda: _polars_table(frame, text))
        )

    def _note(self, frame: Any, text: str, read: Callable[[], _Table | None]) -> None:
        text = valid_text(text)
        setup = self._current.setup
        state = self._current.state
        is_result = frame is state.value or patches.is_formatting_result(self._shell)
        used_chars = sum(map(len, state.tables))
        has_room = len(state.tables) < _MAX_TABLES and used_chars + len(text) < _MAX_TOTAL_CHARS
        if setup is None or 0 in frame.shape:
            return
        dense = None
        if is_result or has_room:
            with contextlib.suppress(Exception):  # the library's own text will do
                table = read()
                dense = valid_text(_dense_text(table, setup["max_result_bytes"])) if table else None
        # A subclass's own text may say more than the table.
        if dense and is_result and type(frame).__module__.startswith(("pandas", "polars")):
            state.value_table = (frame, dense)
        # Frames that differ only in hidden cells print alike, and nothing tells which is which.
        hides_cells = "..." in text or "…" in text
        if text not in state.tables:
            if has_room:
                state.tables[text] = dense
        elif hides_cells and state.tables[text] != dense:
            state.tables[text] = None


def _dense_text(table: _Table, max_bytes: int) -> str:
    """If it does not all fit, rows from the middle go first, and then columns from the right."""
    columns = list(table.labels)
    room = max_bytes - _FOOTER_BYTES - sum(map(_bytes_at_ends, columns))
    for column in table.columns:
        room -= _bytes_at_ends(column)
        if room < 0 and len(columns) > len(table.labels):
            break
        columns.append(column)

    header, *rows = (",".join(cells) for cells in zip(*columns))  # noqa: B905
    size = sum(len(line.encode(errors="replace")) + 1 for line in (header, *rows))
    while size > max_bytes - _FOOTER_BYTES and len(rows) > 2 * _END_ROWS:
        size -= len(rows.pop(len(rows) // 2).encode(errors="replace")) + 1

    row_count, column_count = table.shape
    footer = f"{row_count} rows x {column_count} columns{table.note}"
    if len(rows) < row_count:
        rows.insert((len(rows) + 1) // 2, f"… {row_count - len(rows)} more rows …")
    shown_count = len(columns) - len(table.labels)
    if shown_count < column_count:
        footer += f"; only the first {shown_count} columns fit"
    return "\n".join([header, *rows, f"[{footer}]"])


def _bytes_at_ends(column: Column) -> int:
    header, *cells = column
    kept = [header, *(cells[row] for row in _positions(len(cells), 2 * _END_ROWS))]
    return sum(len(cell.encode(errors="replace")) + 1 for cell in kept)


def _positions(row_count: int, shown: int) -> list[int]:
    """This many rows, half from each end."""
    if row_count <= shown:
        return list(range(row_count))
    return [*range((shown + 1) // 2), *range(row_count - shown // 2, row_count)]


def _pandas_table(frame: Any, options: dict[str, Any]) -> _Table | None:
    """`options` are the arguments of `to_string`, which `repr` fills from the display options."""
    if set(options) - _LAYOUT_OPTIONS:
        return None  # the code has chosen a format of its own
    shown = options.get("max_rows") or _MAX_ROWS
    if len(frame) > shown:
        shown = min(shown, options.get("min_rows") or shown)
    part = frame.iloc[_positions(len(frame), min(shown, _MAX_ROWS))]

    def column(name: Any, values: Any) -> Column:
        return [_header(name), *_pandas_cells(values, options.get("max_colwidth"))]

    index = []
    if options.get("index", True):
        for level, name in enumerate(part.index.names):
            index.append(column(name, part.index.get_level_values(level).to_series()))
    columns = (column(name, values) for name, values in part.items())
    axis_names = [str(name) for name in frame.columns.names if name is not None]
    note = f"; the columns are {'/'.join(axis_names)}" if axis_names else ""
    return _Table(frame.shape, index, columns, note)


def _pandas_cells(values: Any, max_chars: int | None) -> list[str]:
    """Numbers and dates as pandas shows them. Text comes from the values, with its spaces."""
    pandas = sys.modules["pandas"]
    cells = [cell.strip() for cell in patches.pandas_cell_texts(values, max_chars)]
    if values.dtype.kind == "f" and pandas.get_option("display.float_format") is None:
        cells = [_TRAILING_ZEROS.sub(r"\1", cell) for cell in cells]
        # A column of whole numbers keeps its ".0", which is all that shows that they are floats.
        if not all(cell.endswith(".0") for cell in cells):
            cells = [cell.removesuffix(".0") for cell in cells]
    return [
        _text_cell(value, max_chars) if isinstance(value, str) else _quoted_if(cell, "," in cell)
        for value, cell in zip(values, cells)  # noqa: B905
    ]


def _polars_table(frame: Any, text: str) -> _Table:
    # At least the rows of its own text, for which the code may have raised the limit.
    shown = max(2 * _END_ROWS, text.count("\n") - _POLARS_FRAME_LINES + 1)
    rows = _positions(frame.height, frame.height if frame.height <= _WHOLE_ROWS else shown)
    limit = sys.modules["polars"].Config.state().get("POLARS_FMT_STR_LEN")
    max_chars = max(_POLARS_CELL_CHARS, int(limit or 0))

    def cell(series: Any, row: int) -> str:
        value = series[row]
        if isinstance(value, str):
            return _text_cell(value, max_chars)
        shown_text = patches.polars_cell_text(series, row, max_chars).replace("\n", "\\n")
        return _quoted_if(shown_text, "," in shown_text)

    def column(series: Any) -> Column:
        dtype = patches.polars_dtype_text(series)
        return [_header(f"{series.name}:{dtype}"), *(cell(series, row) for row in rows)]

    return _Table(frame.shape, [], map(column, frame.get_columns()))


def _header(name: Any) -> str:
    if name is None:
        return ""
    levels = name if isinstance(name, tuple) else (name,)
    return _text_cell("/".join(filter(None, map(str, levels))), None)


def _text_cell(text: str, max_chars: int | None) -> str:
    """Quoted if it could be taken for two cells or a missing value, or has spaces at an end."""
    if max_chars and len(text) > max_chars:
        text = text[: max_chars - 1] + "…"
    text = text.replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t")
    return _quoted_if(text, bool(_NEEDS_QUOTES.search(text)))


def _quoted_if(text: str, needs_quotes: bool) -> str:
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
