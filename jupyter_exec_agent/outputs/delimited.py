"""Finds the delimiter and the header of a CSV file, as spreadsheets and exports save one."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SAMPLE_CHARS = 2**16
_SAMPLE_ROWS = 50
_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?\s*")
# Excel's way to name the delimiter, on the first line.
_DELIMITER_LINE = re.compile(r'"?sep=([\t;|,])"?[\t;|,]*\r?\n')


class DelimitedTable(NamedTuple):
    """A table whose body has not been read yet."""

    title_rows: list[list[str]]
    """Exports put a title or comments above the header."""
    header: list[str]
    body: Iterator[list[str]]


def read_delimited(sample: str, lines: Iterable[str]) -> DelimitedTable:
    """`sample` is the start of the text whose `lines` are read."""
    if named := _DELIMITER_LINE.match(sample):
        sample, lines = sample[named.end() :], itertools.islice(lines, 1, None)
    delimiter = named[1] if named else _guess_delimiter(sample)
    width = _usual_width(sample, delimiter)
    comment_count = _count_comments(sample, delimiter)
    rows = _rows(lines, delimiter)
    title_rows = [[delimiter.join(row)] for row in itertools.islice(rows, comment_count)]
    for row in rows:
        if len(row) >= width:
            return DelimitedTable(title_rows, [name.strip() for name in row], rows)
        title_rows.append(row)
    return DelimitedTable(title_rows, [], rows)


def _guess_delimiter(sample: str) -> str:
    first, *others = sample.split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS]
    values = [line for line in others if line.strip()]
    if "," not in first and values and all(map(_NUMBER.fullmatch, values)):
        return ";"  # one column, whose commas are decimal marks
    return max("\t;|,", key=lambda delimiter: _usual_width(sample, delimiter))


def _usual_width(sample: str, delimiter: str) -> int:
    widths = Counter(map(len, _sample_rows(sample, delimiter)))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _count_comments(sample: str, delimiter: str) -> int:
    """How many rows at the start are comments, and not the header."""
    for count, row in enumerate(_sample_rows(sample, delimiter)):
        if not row[0].startswith("# "):
            # If numbers come next, the last comment is the header, as NumPy writes one.
            return max(0, count - 1) if any(map(_NUMBER.fullmatch, row)) else count
    return 0


def _sample_rows(sample: str, delimiter: str) -> Iterator[list[str]]:
    return itertools.islice(_rows(io.StringIO(sample), delimiter), _SAMPLE_ROWS)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """Without empty cells at the end of a row, and without empty rows."""
    for row in csv.reader(lines, delimiter=delimiter):
        while row and not row[-1].strip():
            row.pop()
        if row:
            yield row
