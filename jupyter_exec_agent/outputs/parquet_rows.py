"""A script that prints rows of the Parquet file on its standard input, as JSON.

Its arguments are the first row, from 1, and the number of rows. It imports nothing of the package.
"""

import importlib
import json
import os
import re
import resource
import sys
from typing import Any

MAX_COLUMNS = 200
MAX_CELL_CHARS = 500
_MAX_MEMORY_BYTES = 2 * 2**30
_BATCH_ROWS = 1024
_BUFFER_BYTES = 2**16
_ZERO_FRACTION = re.compile(r"\.0+(?!\d)")


def shortened(cell: str) -> str:
    return cell if len(cell) <= MAX_CELL_CHARS else cell[: MAX_CELL_CHARS - 1] + "…"


def _read(start_row: int, limit: int) -> dict[str, Any]:
    import pyarrow.parquet  # type: ignore[import-untyped]

    # With a buffer, a column is read a page at a time, and not a whole row group at once.
    parquet = pyarrow.parquet.ParquetFile(
        sys.stdin.buffer, buffer_size=_BUFFER_BYTES, pre_buffer=False
    )
    schema = parquet.schema_arrow
    names = schema.names
    to_skip = start_row - 1
    groups = list(range(parquet.num_row_groups))
    while groups and parquet.metadata.row_group(groups[0]).num_rows <= to_skip:
        to_skip -= parquet.metadata.row_group(groups.pop(0)).num_rows

    rows: list[tuple[str | None, ...]] = []
    # pandas stores its index last, and shows it first.
    index_names = (schema.pandas_metadata or {}).get("index_columns", [])
    order = sorted(range(len(names)), key=lambda number: names[number] not in index_names)
    shown = [names[number] for number in order[:MAX_COLUMNS]]
    is_wide = len(names) > MAX_COLUMNS
    batches = parquet.iter_batches(
        _BATCH_ROWS, groups, shown if is_wide else None, use_threads=False
    )
    for batch in batches:
        wanted = batch.slice(min(to_skip, len(batch)), limit - len(rows))
        to_skip = max(0, to_skip - len(batch))
        wanted = wanted.select(shown if is_wide else order)
        rows += zip(*map(_texts, wanted.schema, wanted.columns), strict=True)
        if len(rows) == limit:
            break
    return {
        "columns": [_heading(name) for name in shown],
        "rows": rows,
        "total_rows": parquet.metadata.num_rows,
        "total_columns": len(names),
    }


def _heading(name: str) -> str:
    """pandas stores an unnamed index as a column."""
    return "(index)" if name.startswith("__index_level_") else shortened(name)


def _texts(field: Any, column: Any) -> list[str | None]:
    return [None if value is None else shortened(str(value)) for value in _values(field, column)]


def _values(field: Any, column: Any) -> Any:
    import pyarrow

    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        frequency = json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
        return [_period(ordinal, frequency) for ordinal in column.to_pylist()]
    if pyarrow.types.is_duration(field.type):  # as a string, it is a number without its unit
        return column.cast(pyarrow.duration("us"), safe=False).to_pylist()
    try:
        # Arrow prints a float32 as it was written, and needs no pandas for nanoseconds.
        texts = column.cast("string").to_pylist()
    except (NotImplementedError, ValueError):  # lists, structs and bytes
        return column.to_pylist()
    if pyarrow.types.is_temporal(field.type):
        return [text and _ZERO_FRACTION.sub("", text) for text in texts]
    return texts


def _period(ordinal: int | None, frequency: str) -> object:
    """The file holds a count of periods since 1970, which only pandas can name."""
    if ordinal is None:
        return None
    try:
        pandas = importlib.import_module("pandas")
    except ImportError:
        return f"period {ordinal} of frequency {frequency}"
    return pandas.Period(ordinal=ordinal, freq=frequency)


if __name__ == "__main__":
    # Arrow's own allocator, and NumPy's threads, reserve more than the limit before any use.
    os.environ.update(ARROW_DEFAULT_MEMORY_POOL="system", OPENBLAS_NUM_THREADS="1")
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    try:
        print(json.dumps(_read(int(sys.argv[1]), int(sys.argv[2]))))
    except MemoryError:
        sys.exit("these rows need over 2 GiB of memory")
    except Exception as error:  # a file can be malformed in more ways than its parser names
        sys.exit(" ".join(str(error).split()))
