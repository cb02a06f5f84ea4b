"""The functions that a checkpoint's pickles call to rebuild their objects.

Stored checkpoints name these functions and pass them arguments, so both are a released format.
"""

from __future__ import annotations

import functools
import importlib
import marshal
import os
import pickle
import types
from typing import Any


def part(number: int, offset: int, length: int) -> memoryview:
    """A writable range of a stored part. The unpickler puts its own reader in this one's place."""
    raise pickle.UnpicklingError("Only a restore can read a checkpoint's parts.")


def middle(first: object, value: Any, last: object) -> Any:
    """The other two only told the pickler where the value began and ended."""
    return value


# Code


def function(code: bytes, module: str, closure: tuple[Any, ...] | None) -> Any:
    """Its globals are the live ones of the module, which for a cell is `__main__`."""
    live_globals = vars(importlib.import_module(module))
    return types.FunctionType(marshal.loads(code), live_globals, None, None, closure)


def set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def empty_cell() -> Any:
    return types.CellType()


def lru_cached(wrapped: Any, maxsize: int | None, typed: bool) -> Any:
    """The cache starts empty."""
    return functools.lru_cache(maxsize, typed)(wrapped)


def closed_file(name: Any, mode: str) -> Any:
    """What `with open(…) as file` leaves behind. The file itself is not touched."""
    with open(os.devnull, mode.replace("x", "w")) as file:
        buffer = getattr(file, "buffer", file)
        set_attributes(getattr(buffer, "raw", buffer), {"name": name})
    return file


# Data


def array(
    memory: Any,
    offset: int,
    dtype: Any,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    is_writeable: bool,
) -> Any:
    """An array in `memory`, which is a buffer or the contiguous array of which this is a view."""
    numpy = importlib.import_module("numpy")
    if isinstance(memory, numpy.ndarray):
        flat = memory.ravel("K").view("u1")
    else:
        flat = numpy.frombuffer(memory, "u1")
    rebuilt = numpy.ndarray(shape, dtype, flat, offset, strides)
    if not is_writeable:
        rebuilt.setflags(write=False)
    return rebuilt


def piece(data: memoryview) -> Any:
    return pickle.loads(data)


def object_array(pieces: list[list[Any]], shape: tuple[int, ...], is_writeable: bool) -> Any:
    rebuilt = importlib.import_module("numpy").empty(shape, object)
    flat = rebuilt.reshape(-1)
    start = 0
    for values in pieces:
        flat[start : start + len(values)] = values
        start += len(values)
    rebuilt.setflags(write=is_writeable)
    return rebuilt


def arrow_backed_array(dtype: Any, chunks: Any) -> Any:
    return dtype.__from_arrow__(chunks)


def polars_series(pieces: list[Any]) -> Any:
    return importlib.import_module("polars").concat(pieces, rechunk=True)
