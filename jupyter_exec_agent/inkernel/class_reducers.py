"""Pickles the classes that cells define.

cloudpickle runs their metaclasses and hooks again, and drops slots, qualified names and any
attribute that a base has too. A restored class must be what it was.
"""

from __future__ import annotations

import abc
import enum
import types
from collections.abc import Callable
from typing import Any

from . import patches, rebuilding
from .code_reducers import Reduced, is_importable

_IS_HEAP_TYPE = 1 << 9
_IS_IMMUTABLE = 1 << 8
_NEEDED_TO_CREATE = ("__module__", "__slots__", "__orig_bases__")
_MADE_ANEW = ("_abc_impl", "__annotate_func__", "__annotations_cache__")
_SLOT_TYPES = (types.MemberDescriptorType, types.GetSetDescriptorType)


def is_defined_by_code(cls: type) -> bool:
    is_python_class = cls.__flags__ & (_IS_HEAP_TYPE | _IS_IMMUTABLE) == _IS_HEAP_TYPE
    return is_python_class and not is_importable(cls)


def reduce_class(cls: Any, by_cloudpickle: Callable[[], Reduced]) -> Reduced:
    """Only its metaclass can make an enum, so cloudpickle does that."""
    if issubclass(cls, enum.Enum):
        make, arguments, state, _, _, set_state = by_cloudpickle()
        members = {name: dict(vars(member)) for name, member in cls.__members__.items()}
        return make, arguments, (set_state, state, members), None, None, rebuilding.fill_enum
    namespace = {"__qualname__": cls.__qualname__}
    attributes = {}
    for name, value in vars(cls).items():
        is_slot = type(value) in _SLOT_TYPES and value.__objclass__ is cls
        if name in _NEEDED_TO_CREATE:
            namespace[name] = value
        elif not is_slot and name not in _MADE_ANEW:
            attributes[name] = value
    if "__annotate_func__" in vars(cls):  # since Python 3.14, they are computed when asked for
        attributes["__annotations__"] = cls.__annotations__
    registered = patches.virtual_subclasses(cls) if isinstance(cls, abc.ABCMeta) else []
    arguments = (type(cls), cls.__name__, cls.__bases__, namespace)
    return (
        rebuilding.empty_class,
        arguments,
        (attributes, registered),
        None,
        None,
        rebuilding.fill_class,
    )
