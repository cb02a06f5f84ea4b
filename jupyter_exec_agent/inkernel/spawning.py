"""Fails at once when code sends something that a cell defined to a spawned process.

A process that `spawn` or `forkserver` starts must import each function and class that it gets, and
a cell is no file. The worker would die, its pool would start another, and the run would hang.
"""

from __future__ import annotations

import io
import pickle
import sys
import types
from typing import Any

from . import patches


def refuse_unimportable_work() -> None:
    patches.call_after_import(
        "multiprocessing.reduction", lambda: patches.replace_process_pickler(_dump)
    )
    patches.call_after_import(
        "multiprocessing.pool", lambda: patches.replace_spawn_pool_pickler(_dumps)
    )


def _dump(value: Any, file: Any, protocol: int | None = None) -> None:
    from multiprocessing.reduction import ForkingPickler

    class CheckingPickler(ForkingPickler):
        def reducer_override(self, item: Any) -> Any:
            if _is_from_a_cell(item):
                raise pickle.PicklingError(
                    f"{item.__qualname__} is defined in a cell, so a spawned process cannot "
                    "import it"
                )
            return NotImplemented

    CheckingPickler(file, protocol).dump(value)


def _dumps(value: Any) -> bytes:
    file = io.BytesIO()
    _dump(value, file)
    return file.getvalue()


def _is_from_a_cell(item: Any) -> bool:
    if not isinstance(item, (type, types.FunctionType)) or item.__module__ != "__main__":
        return False
    return not hasattr(sys.modules["__main__"], "__file__")  # it has one during `%run`
