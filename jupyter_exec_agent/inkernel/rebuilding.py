"""The functions that a checkpoint's pickles call to rebuild their objects.

Stored checkpoints name these functions and pass them arguments, so both are a released format.
"""

from __future__ import annotations

import abc
import functools
import importlib
import marshal
import os
import pickle
import types
import weakref
from typing import Any

_SUBCLASS_HOOK = "__init_subclass__"
_rebuilt_classes: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()


def part(number: int, offset: int, length: int) -> memoryview:
    """A writable range of a stored part. The unpickler puts its own reader in this one's place."""
    raise pickle.UnpicklingError("Only a restore can read a checkpoint's parts.")


def middle(first: object, value: Any, last: object) -> Any:
    """The other two only told the pickler where the value began and ended."""
    return value


def module_attribute(module: str, path: tuple[str, ...]) -> Any:
    return functools.reduce(getattr, path, importlib.import_module(module))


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


def empty_class(
    metaclass: Any, name: str, bases: tuple[type, ...], namespace: dict[str, Any]
) -> Any:
    """What the cells' own metaclasses and hooks did is in the checkpoint, so they do not run."""
    hooks = {
        base: vars(base)[_SUBCLASS_HOOK]
        for direct in bases
        for base in direct.__mro__
        if id(base) in _rebuilt_classes and _SUBCLASS_HOOK in vars(base)
    }
    for base in hooks:
        _core_of(type(base)).__delattr__(base, _SUBCLASS_HOOK)
    try:
        cls = _core_of(metaclass).__new__(metaclass, name, bases, namespace)
    finally:
        for base, hook in hooks.items():
            _core_of(type(base)).__setattr__(base, _SUBCLASS_HOOK, hook)
    _rebuilt_classes[id(cls)] = cls
    return cls


def fill_class(cls: Any, state: tuple[dict[str, Any], list[type]]) -> None:
    attributes, virtual_subclasses = state
    for name, value in attributes.items():
        _core_of(type(cls)).__setattr__(cls, name, value)
    for subclass in virtual_subclasses:
        abc.ABCMeta.register(cls, subclass)


def fill_enum(cls: Any, state: tuple[Any, Any, dict[str, dict[str, Any]]]) -> None:
    set_state, class_state, members = state
    set_state(cls, class_state)
    for name, attributes in members.items():
        vars(getattr(cls, name)).update(attributes)


def _core_of(metaclass: Any) -> Any:
    """The nearest of its bases whose work is not all in a class's attributes."""
    return next(
        base
        for base in metaclass.__mro__
        if base is abc.ABCMeta or isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
    )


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
    """An array in `memory`, which is a buffer or the dense array of which this is a view."""
    numpy = importlib.import_module("numpy")
    if isinstance(memory, numpy.ndarray):
        flat = memory.ravel("K").view("u1")
    else:
        flat = numpy.frombuffer(memory, "u1")
    rebuilt = numpy.ndarray(shape, dtype, flat, offset, strides)
    if not is_writeable:
        rebuilt.setflags(write=False)
    return rebuilt


def object_view(
    base: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], is_writeable: bool
) -> Any:
    """NumPy makes no array of objects in a buffer."""
    tricks = importlib.import_module("numpy.lib.stride_tricks")
    start = base.reshape(-1)[offset // base.itemsize :]
    return tricks.as_strided(start, shape, strides, writeable=is_writeable)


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
