"""A script that prints rows of the Parquet file on its standard input, as JSON.

Its arguments are the first row, from 1, and the number of rows. It imports nothing of the package.
"""

import json
import os
import resource
import sys
from typing import Any

MAX_COLUMNS = 200
MAX_CELL_CHARS = 500
_MAX_MEMORY_BYTES = 2 * 2**30
_BATCH_ROWS = 1024
_BUFFER_BYTES = 2**16


def shortened(cell: str) -> str:
    return cell if len(cell) <= MAX_CELL_CHARS else cell[: MAX_CELL_CHARS - 1] + "…"


def _read(start_row: int, limit: int) -> dict[str, Any]:
    import pyarrow.parquet  # type: ignore[import-untyped]

    # With a buffer, a column is read a page at a time, and not a whole row group at once.
    parquet = pyarrow.parquet.ParquetFile(
        sys.stdin.buffer, buffer_size=_BUFFER_BYTES, pre_buffer=False
    )
    names = parquet.schema_arrow.names
    to_skip = start_row - 1
    groups = list(range(parquet.num_row_groups))
    while groups and parquet.metadata.row_group(groups[0]).num_rows <= to_skip:
        to_skip -= parquet.metadata.row_group(groups.pop(0)).num_rows

    rows: list[tuple[str | None, ...]] = []
    shown = names[:MAX_COLUMNS] if len(names) > MAX_COLUMNS else None
    for batch in parquet.iter_batches(_BATCH_ROWS, groups, shown, use_threads=False):
        wanted = batch.slice(min(to_skip, len(batch)), limit - len(rows))
        to_skip = max(0, to_skip - len(batch))
        rows += zip(*map(_texts, wanted.columns), strict=True)
        if len(rows) == limit:
            break
    return {
        "columns": [_heading(name) for name in shown or names],
        "rows": rows,
        "total_rows": parquet.metadata.num_rows,
        "total_columns": len(names),
    }


def _heading(name: str) -> str:
    """pandas stores an unnamed index as a column."""
    return "(index)" if name.startswith("__index_level_") else shortened(name)


def _texts(column: Any) -> list[str | None]:
    try:
        # Arrow prints a float32 as it was written, and needs no pandas for nanoseconds.
        values = column.cast("string").to_pylist()
    except (NotImplementedError, ValueError):  # lists, structs and bytes
        values = column.to_pylist()
    return [None if value is None else shortened(str(value)) for value in values]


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
