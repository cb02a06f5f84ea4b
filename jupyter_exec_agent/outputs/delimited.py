"""Finds the delimiter and the header of a CSV file, as spreadsheets and exports save one."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SAMPLE_CHARS = 2**16
_SAMPLE_ROWS = 50


class DelimitedTable(NamedTuple):
    """A table whose body has not been read yet."""

    title_rows: list[list[str]]
    """Exports put a title or comments above the header."""
    header: list[str]
    body: Iterator[list[str]]


def read_delimited(sample: str, lines: Iterable[str]) -> DelimitedTable:
    """`sample` is the start of the text whose `lines` are read."""

    def usual_width(delimiter: str) -> int:
        rows = itertools.islice(_rows(io.StringIO(sample), delimiter), _SAMPLE_ROWS)
        widths = Counter(map(len, rows))
        return max(widths, key=lambda width: (widths[width], width), default=0)

    delimiter = max("\t;|,", key=usual_width)
    width = usual_width(delimiter)
    rows = _rows(lines, delimiter)
    title_rows: list[list[str]] = []
    for row in rows:
        if len(row) >= width:
            return DelimitedTable(title_rows, [name.strip() for name in row], rows)
        title_rows.append(row)
    return DelimitedTable(title_rows, [], rows)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """Without empty cells at the end of a row, and without empty rows."""
    for row in csv.reader(lines, delimiter=delimiter):
        while row and not row[-1].strip():
            row.pop()
        if row:
            yield row
