"""Reads a page of rows from a CSV or Parquet file, without loading the file whole. It blocks."""

import csv
import io
import itertools
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from ..errors import InvalidArgument
from ..models import TablePage
from .delimited import SAMPLE_CHARS, read_delimited
from .encodings import open_text
from .parquet_rows import MAX_CELL_CHARS, MAX_COLUMNS, shortened

_MAX_COUNTED_BYTES = 8 * 2**20
_MAX_LINE_BYTES = 2**20
_PARQUET_READER = Path(__file__).with_name("parquet_rows.py")
_PARQUET_TIMEOUT_SECS = 30


def read_table(file: BinaryIO, path: str, start_row: int, limit: int) -> TablePage:
    """Rows count from 1. Raises `InvalidArgument`, with the cause, if the file is no table."""
    read = _read_parquet if path.lower().endswith(".parquet") else _read_csv
    try:
        return read(file, start_row, limit)
    except (ValueError, csv.Error) as error:
        cause = str(error)[:MAX_CELL_CHARS].rstrip(".")
        raise InvalidArgument(
            f"{path!r} cannot be read as a table: {cause}.", "Download it to look at it."
        ) from None


def _read_csv(file: BinaryIO, start_row: int, limit: int) -> TablePage:
    is_small = file.seek(0, os.SEEK_END) <= _MAX_COUNTED_BYTES
    text = open_text(file)
    if text is None:
        raise ValueError("it is not text")
    sample = next(text.blocks()).decode()[:SAMPLE_CHARS]
    table = read_delimited(sample, _lines(text.blocks()))
    skipped = sum(1 for _ in itertools.islice(table.body, start_row - 1))
    found = list(itertools.islice(table.body, limit))
    later = sum(1 for _ in itertools.islice(table.body, None if is_small else 1))
    total_columns = max(map(len, [table.header, *found]))

    def cells(row: list[str]) -> list[str]:
        padded = row + [""] * (total_columns - len(row))
        return [shortened(cell) for cell in padded[:MAX_COLUMNS]]

    return TablePage(
        columns=cells(table.header),
        rows=[list(cells(row)) for row in found],
        start_row=start_row,
        next_row=start_row + len(found) if later else None,
        total_rows=skipped + len(found) + later if is_small or not later else None,
        total_columns=total_columns,
        title_lines=[shortened(" ".join(row).strip()) for row in table.title_rows],
        guessed_encoding=text.encoding if text.guessed else None,
    )


def _lines(blocks: Iterable[bytes]) -> Iterator[str]:
    rest = b""
    for block in blocks:
        whole_lines, newline, rest = (rest + block).rpartition(b"\n")
        if len(rest) > _MAX_LINE_BYTES:
            raise ValueError("a line is over 1 MiB")
        yield from io.StringIO((whole_lines + newline).decode())
    yield rest.decode()


def _read_parquet(file: BinaryIO, start_row: int, limit: int) -> TablePage:
    """In a child process: a few bytes of Parquet can expand to gigabytes, or crash the parser."""
    command = [sys.executable, "-P", str(_PARQUET_READER), str(start_row), str(limit)]
    try:
        child = subprocess.run(
            command, stdin=file, capture_output=True, timeout=_PARQUET_TIMEOUT_SECS
        )
    except subprocess.TimeoutExpired:
        raise ValueError(f"reading it took over {_PARQUET_TIMEOUT_SECS} s") from None
    if child.returncode != 0:
        last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(last_line or "its reader crashed")
    page = json.loads(child.stdout)
    next_row = start_row + len(page["rows"])
    has_more = next_row <= page["total_rows"]
    return TablePage(**page, start_row=start_row, next_row=next_row if has_more else None)
