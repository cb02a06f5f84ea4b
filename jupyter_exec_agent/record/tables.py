"""The dense forms of the data frames that a run printed.

They only make a model's reply shorter. The log has what was printed, so their loss is no gap.
"""

import contextlib
from pathlib import Path

from pydantic import TypeAdapter

_FILE = "tables.json"
_TABLES = TypeAdapter(dict[str, str])


def save_tables(folder: Path, tables: object) -> None:
    """`folder` is the run's own in the record. `tables` is as the kernel reported it."""
    with contextlib.suppress(OSError, ValueError):
        content = _TABLES.dump_json(_TABLES.validate_python(tables))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _FILE).write_bytes(content)


def load_tables(folder: Path) -> dict[str, str]:
    try:
        return _TABLES.validate_json((folder / _FILE).read_bytes())
    except (OSError, ValueError):
        return {}
