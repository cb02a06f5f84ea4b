"""A Parquet file's shape, from its footer alone."""

import io
from typing import BinaryIO

_MAGIC = b"PAR1"
_TRAILER_BYTES = 8  # the footer's length, and the magic number
_MAX_FOOTER_BYTES = 4 * 2**20
# The footer gives the length of each of its lists, and the parser allocates what it is told.
_MAX_LIST_ITEMS = 10_000


def summarize_parquet(file: BinaryIO, size: int) -> str:
    """Raises if the file is malformed, or its footer is too large."""
    # It takes time and memory that most servers never need.
    import pyarrow.parquet  # type: ignore[import-untyped]

    file.seek(size - _TRAILER_BYTES)
    footer_bytes = int.from_bytes(file.read(4), "little")
    if footer_bytes > _MAX_FOOTER_BYTES:
        raise ValueError("the footer is too large")
    file.seek(size - _TRAILER_BYTES - footer_bytes)
    parquet = pyarrow.parquet.ParquetFile(
        io.BytesIO(_MAGIC + file.read(footer_bytes + _TRAILER_BYTES)),
        thrift_string_size_limit=_MAX_FOOTER_BYTES,
        thrift_container_size_limit=_MAX_LIST_ITEMS,
    )
    # pandas stores an unnamed index as a column.
    names = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
    shape = f"{parquet.metadata.num_rows:,} rows x {len(names):,} columns"
    return f"Parquet table, {shape}: {', '.join(names)}"
