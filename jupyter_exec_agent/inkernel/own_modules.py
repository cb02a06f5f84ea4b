"""What a checkpoint notes of the code's own modules, whose insides it does not save."""

from __future__ import annotations

import numbers
import sys
import types
from typing import Any, TypedDict

from .bindings import missing
from .protocol import MissingVariable

# Two names can share one of these by chance, or a pickle refers to it and makes no copy.
_NEVER_SPLIT = (
    *(str, bytes, numbers.Number, tuple, frozenset, type(None)),
    *(type, types.FunctionType, types.ModuleType),
)


class OwnModule(TypedDict):
    """A module that is neither installed nor in the standard library."""

    version: int
    """The checksum of the source that was loaded."""
    shared: dict[str, str]
    """For each of its attributes that a variable holds too, that variable."""


def describe(versions: dict[str, int], variables: dict[str, Any]) -> dict[str, OwnModule]:
    names = {
        id(value): name
        for name, value in variables.items()
        if not issubclass(type(value), _NEVER_SPLIT)
    }
    described = {}
    for module, version in versions.items():
        attributes = dict(vars(sys.modules[module]))
        shared = {key: names[id(value)] for key, value in attributes.items() if id(value) in names}
        described[module] = OwnModule(version=version, shared=shared)
    return described


def reconnect(
    saved: dict[str, OwnModule], versions: dict[str, int], restored: dict[str, Any]
) -> list[MissingVariable]:
    """After `from settings import CONFIG`, the module's functions must see the restored CONFIG.

    Returns an item for each module whose code is not what it was.
    """
    changed = []
    for module in sorted(saved.keys() & versions.keys()):
        for attribute, name in saved[module]["shared"].items():
            if name in restored:
                vars(sys.modules[module])[attribute] = restored[name]
        if saved[module]["version"] != versions[module]:
            reason = "its file has changed since, and the newer code is in use"
            changed.append(missing(f"(the module {module})", reason, None))
    return changed
