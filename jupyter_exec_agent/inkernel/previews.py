"""A variable's preview, at a cost that does not grow with the variable.

`reprlib` would call the whole `repr` of any type that it does not know, and sort whole sets.
"""

from __future__ import annotations

import array
import itertools
import sys
import types
from collections import UserDict, UserList, UserString, deque
from collections.abc import ItemsView, Iterable, Iterator, KeysView, ValuesView
from typing import Any

_MAX_CHARS = 80
_MAX_ITEMS = 6
_MAX_DEPTH = 2
_MAX_INT_BITS = 1000
# We call an object's own `repr` if it holds no more characters and items than this, to this depth.
_SMALL_SIZE = 20_000
_SMALL_SEARCH_DEPTH = 4

_TEXTS = (str, bytes, bytearray)
_MAPPINGS = (dict, types.MappingProxyType)
_COLLECTIONS = (list, tuple, set, frozenset, deque, array.array, KeysView, ValuesView, ItemsView)
_BRACKETS: dict[type, str] = {list: "[]", tuple: "()", set: "{}", dict: "{}"}
_CODE = (type, types.ModuleType, types.FunctionType)


def preview_of(value: Any, depth: int = _MAX_DEPTH) -> str:
    if isinstance(value, (UserDict, UserList, UserString)):
        return preview_of(value.data, depth)
    if isinstance(value, _TEXTS):
        return repr(value[:_MAX_CHARS]) + ("..." if len(value) > _MAX_CHARS else "")
    if isinstance(value, int) and value.bit_length() > _MAX_INT_BITS:
        return f"<int of {value.bit_length():,} bits>"
    if type(value) in _BRACKETS and value:
        opening, closing = tuple(_BRACKETS[type(value)])
        lone_comma = "," if type(value) is tuple and len(value) == 1 else ""
        return opening + _members(value, depth) + lone_comma + closing
    if _has_default_repr(type(value)) or _is_small(value):
        return _cut_middle(repr(value))
    if isinstance(value, _MAPPINGS + _COLLECTIONS):
        return f"{type(value).__name__}({_members(value, depth)})"
    if _is_ndarray(value):
        return f"array([{_members(value.flat[: _MAX_ITEMS + 1].tolist(), depth)}])"
    if _is_series(value):
        first = value.iloc[: _MAX_ITEMS + 1]
        if _is_in_arrow(first):
            first = first.str.slice(0, _MAX_CHARS + 1)
        return f"Series([{_members(first.tolist(), depth)}])"
    fields = (
        f"{name}={preview_of(field, depth - 1)}"
        for name, field in _fields(value)
        if not name.startswith("_")
    )
    return f"{type(value).__name__}({_join_first(fields, depth) or '...'})"


def _members(collection: Any, depth: int) -> str:
    if isinstance(collection, _MAPPINGS):
        pairs = (
            f"{preview_of(key, depth - 1)}: {preview_of(member, depth - 1)}"
            for key, member in collection.items()
        )
        return _join_first(pairs, depth)
    return _join_first((preview_of(member, depth - 1) for member in collection), depth)


def _join_first(previews: Iterable[str], depth: int) -> str:
    if depth <= 0:
        return "..."
    shown = list(itertools.islice(previews, _MAX_ITEMS + 1))
    return ", ".join([*shown[:_MAX_ITEMS], "..."] if len(shown) > _MAX_ITEMS else shown)


def _cut_middle(text: str) -> str:
    if len(text) <= _MAX_CHARS:
        return text
    head = _MAX_CHARS // 2
    tail = head - len("...")
    return f"{text[:head]}...{text[-tail:]}"


def _has_default_repr(kind: Any) -> bool:
    return kind.__repr__ is object.__repr__


def _is_small(value: Any) -> bool:
    """Whether its own `repr` has little to work through. Counting stops at the limit."""
    room = _SMALL_SIZE
    pending = [(value, 0)]
    while pending:
        item, depth = pending.pop()
        room -= _length(item)
        if room < 0:
            return False
        if depth < _SMALL_SEARCH_DEPTH:
            pending += [(part, depth + 1) for part in _parts(item)]
    return True


def _length(item: Any) -> int:
    if isinstance(item, _TEXTS + _MAPPINGS + _COLLECTIONS):
        return 1 + len(item)
    if _is_series(item) and _is_in_arrow(item):
        return 1 + int(item.nbytes)
    if _is_ndarray(item) or _is_series(item):
        return 1 + int(item.size)
    return 1


def _parts(item: Any) -> Iterable[Any]:
    """The objects that its `repr` would probably show."""
    if isinstance(item, _MAPPINGS):
        return [*item.keys(), *item.values()]
    if isinstance(item, _COLLECTIONS):
        return item
    if _is_ndarray(item) or _is_series(item):
        values = item.flat if _is_ndarray(item) else item
        return values if item.dtype.kind in "OSUT" else ()  # objects and strings have any length
    if isinstance(item, BaseException):
        return item.args
    return [field for _, field in _fields(item)]


def _fields(item: Any) -> Iterator[tuple[str, Any]]:
    """An instance's attributes, without running any property."""
    if isinstance(item, _CODE):
        return
    for kind in type(item).__mro__:
        if "__slots__" not in vars(kind):
            continue
        for name, slot in vars(kind).items():
            if isinstance(slot, types.MemberDescriptorType) and hasattr(item, name):
                yield name, getattr(item, name)
    if type(item).__dictoffset__:  # it has a `__dict__`
        yield from list(vars(item).items())


def _is_ndarray(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("numpy"), "ndarray", ()))


def _is_series(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("pandas"), "Series", ()))


def _is_in_arrow(series: Any) -> bool:
    """Whether it holds strings in Arrow's memory, where reading one makes a copy of all of it."""
    return str(getattr(series.dtype, "storage", "")).startswith("pyarrow") and hasattr(
        series, "str"
    )
