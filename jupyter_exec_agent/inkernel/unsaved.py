"""Finds out what a checkpoint cannot hold, where that would not be evident from its variables."""

from __future__ import annotations

import contextlib
import gc
import sys
import types
from collections import deque
from typing import Any

from .bindings import missing
from .protocol import MissingVariable

_MAX_VISITED = 20_000
_CONSTANTS = (str, bytes, int, float, bool, type(None))
_DEFINITIONS = (type, types.FunctionType)


def replaced_objects_in(holder: Any, replaced: dict[str, Any]) -> list[str]:
    """The names of the `replaced` variables, and of cells' classes and functions, that it holds.

    It runs none of the user's code, and looks only at the nearest objects.
    """
    names = {
        id(value): name
        for name, value in replaced.items()
        if type(value) not in _CONSTANTS and not issubclass(type(value), _DEFINITIONS)
    }
    found, seen, queue = set(), {id(holder)}, deque([holder])
    while queue and len(seen) < _MAX_VISITED:
        value = queue.popleft()
        if issubclass(type(value), _DEFINITIONS):
            if value.__module__ == "__main__":
                found.add(value.__name__)
        elif id(value) in names:
            found.add(names[id(value)])
        elif not _is_module_or_its_globals(value):
            held = [each for each in gc.get_referents(value)[:_MAX_VISITED] if id(each) not in seen]
            seen.update(map(id, held))
            queue.extend(held)
    return sorted(found)


def default_databases() -> list[MissingVariable]:
    """`duckdb.sql(…)` keeps tables in a connection that no variable holds."""
    with contextlib.suppress(Exception):  # it is not imported, or the code has closed it
        # A cursor of its own, since a query would end a result that the code is still reading.
        cursor = sys.modules["duckdb"].cursor()
        with contextlib.closing(cursor):
            if cursor.execute("SELECT 1 FROM duckdb_tables() LIMIT 1").fetchone():
                reason = "they are in its default connection, which is not saved"
                return [missing("(DuckDB's tables)", reason, None)]
    return []


def _is_module_or_its_globals(value: Any) -> bool:
    return issubclass(type(value), types.ModuleType) or (
        type(value) is dict and "__builtins__" in value
    )
