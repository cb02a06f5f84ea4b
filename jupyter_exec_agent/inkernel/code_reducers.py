"""Pickles the functions that cells define, and refuses what a pickle cannot bring back.

cloudpickle gives a function copies of its globals and of its closure, as suits another process. A
restored function must see the live globals, and share its closure with its siblings.
"""

from __future__ import annotations

import contextlib
import functools
import io
import marshal
import pickle
import sys
import types
import typing
import weakref
from typing import Any

from . import rebuilding

Reduced = Any
"""What `__reduce__` returns, or `NotImplemented` for the usual way."""

_FUNCTION_ATTRIBUTES = (
    *("__name__", "__qualname__", "__module__", "__doc__", "__dict__"),
    *("__defaults__", "__kwdefaults__", "__annotations__"),
)
_FILE_TYPES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom)
_SINGLETONS = (
    ("random", ("seed", "__self__")),
    ("numpy.random", ("rand", "__self__")),
    ("matplotlib", ("rcParams",)),
    ("os", ("environ",)),
    *(("sys", (name,)) for name in ("path", "argv", "modules", "stdout", "stderr")),
)
_SINGLETON_TYPES = {"Random", "RandomState", "RcParams", "_Environ", "Stream"}
_LRU_CACHED = type(functools.lru_cache(len))


def reduce_code(value: Any, file_names: set[str]) -> Reduced:
    """Adds to `file_names` that of each function's code."""
    kind = type(value)
    if kind is types.FunctionType and _has_module(value) and not is_importable(value):
        file_names.add(value.__code__.co_filename)
        arguments = (
            marshal.dumps(value.__code__),
            value.__globals__["__name__"],
            value.__closure__,
        )
        attributes = {name: getattr(value, name) for name in _FUNCTION_ATTRIBUTES}
        return _with_attributes(rebuilding.function, arguments, attributes)
    if kind.__name__ in _SINGLETON_TYPES:
        return reduce_singleton(value)
    if kind is types.CellType:
        contents = {}
        with contextlib.suppress(ValueError):  # it is empty
            contents["cell_contents"] = value.cell_contents
        return _with_attributes(rebuilding.empty_cell, (), contents)
    if kind is _LRU_CACHED and not is_importable(value):
        options = value.cache_parameters()
        return rebuilding.lru_cached, (value.__wrapped__, options["maxsize"], options["typed"])
    if kind is functools.cached_property:  # it holds a lock
        return _with_attributes(kind, (value.func,), {"attrname": value.attrname})
    if kind is typing.NewType and not is_importable(value):
        definition = (value.__name__, value.__supertype__)
        return _with_attributes(kind, definition, {"__module__": value.__module__})
    if kind in _FILE_TYPES:
        if not value.closed:  # cloudpickle would read all of it, and give a StringIO back
            raise pickle.PicklingError("it is, or holds, an open file")
        return rebuilding.closed_file, (value.name, value.mode)
    if kind is weakref.finalize or _frees_something_outside(kind):
        raise pickle.PicklingError("it is, or holds, an object that cleans up when it is deleted")
    return NotImplemented


def reduce_singleton(value: Any) -> Reduced:
    """`from random import randint` must go on using the global generator, and not a copy."""
    for module, path in _SINGLETONS:
        found: Any = sys.modules.get(module)
        for name in path:
            found = getattr(found, name, None)
        if found is value and value is not None:
            return rebuilding.module_attribute, (module, path)
    return NotImplemented


def _with_attributes(make: Any, arguments: tuple[Any, ...], attributes: dict[str, Any]) -> Reduced:
    """The attributes are set after the object exists, so they may refer to it."""
    return make, arguments, attributes, None, None, rebuilding.set_attributes


def _frees_something_outside(kind: type) -> bool:
    """A copy would be of no use once the original had removed its folder or closed its handle."""
    if type(getattr(kind, "__del__", None)) is not types.FunctionType:
        return False
    methods = ("__reduce__", "__reduce_ex__", "__getstate__")
    return all(getattr(kind, name, None) is getattr(object, name, None) for name in methods)


def _has_module(function: types.FunctionType) -> bool:
    """Code that was compiled by `exec` can have globals of its own."""
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    return getattr(module, "__dict__", None) is function.__globals__


def is_importable(value: Any) -> bool:
    module = getattr(value, "__module__", None)
    found: Any = (
        sys.modules.get(module) if isinstance(module, str) and module != "__main__" else None
    )
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value
