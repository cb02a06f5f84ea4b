"""The pickler for a session's variables."""

from __future__ import annotations

import functools
import importlib.metadata
import pickle
import sys
import types
from collections.abc import Callable
from typing import Any

from . import cloudpickle
from .class_reducers import is_defined_by_code, reduce_class
from .code_reducers import Reduced, reduce_code, reduce_singleton
from .data_reducers import LARGE_BYTES, Call, DataReducers
from .part_sender import PartSender


class VariablePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles variables one after another with one memo, so that what they share stays shared.

    After a failure it cannot be used again: its memo has objects that were never written.
    """

    def __init__(self, sender: PartSender, check: Callable[[], None]) -> None:
        self.buffers: list[tuple[int, int]] = []
        """The part and the size of each buffer that a library gave out of band, in order."""
        self.file_names: set[str] = set()
        """Of the code of the functions that were pickled."""
        self._types: set[type] = set()
        self._check = check
        self._data = DataReducers(sender, check)
        self._output = _Output(check)
        # No callback may refer to the pickler. The cycle would keep the user's objects alive.
        send_if_large = functools.partial(_is_in_band, sender, self.buffers)
        super().__init__(self._output, 5, send_if_large)

    @property
    def has_code(self) -> bool:
        return bool(self.file_names) or types.CodeType in self._types

    def write_to(self, write: Callable[[memoryview], None], value: Any) -> None:
        self._output.target = write
        if type(value) in (list, dict):  # no reducer is asked about these
            reduced = reduce_singleton(value)
            value = value if reduced is NotImplemented else Call(reduced[0], *reduced[1])
        self.dump(value)

    def reducer_override(self, value: Any) -> Reduced:
        self._check()
        self._types.add(type(value))
        by_cloudpickle = super().reducer_override
        if issubclass(type(value), type) and is_defined_by_code(value):
            return reduce_class(value, lambda: by_cloudpickle(value))
        reduced = reduce_code(value, self.file_names)
        if reduced is NotImplemented:
            reduced = self._data.reduce(value)
        return by_cloudpickle(value) if reduced is NotImplemented else reduced

    def package_versions(self) -> dict[str, str]:
        """Of the packages whose instances were pickled. Their pickles may suit no other version."""
        classes = {base for kind in self._types for base in kind.__mro__}
        names = {str(kind.__module__).partition(".")[0] for kind in classes}
        versions = {name: version_of(sys.modules[name]) for name in names if name in sys.modules}
        return {name: version for name, version in sorted(versions.items()) if version}


def version_of(package: types.ModuleType) -> str | None:
    """None for the standard library and for the code's own modules."""
    attributes = getattr(package, "__dict__", {})
    if "-packages" not in str(attributes.get("__file__")):
        return None
    version = attributes.get("__version__")
    return version if isinstance(version, str) else _installed_version(package.__name__)


@functools.cache
def _installed_version(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


class _Output:
    """The pickler's file. The pickler calls it every 64 KiB, which is when a save can stop."""

    def __init__(self, check: Callable[[], None]) -> None:
        self.target: Callable[[memoryview], None] = lambda _: None
        self._check = check

    def write(self, data: Any) -> None:
        self._check()
        self.target(data.raw() if isinstance(data, pickle.PickleBuffer) else memoryview(data))


def _is_in_band(
    sender: PartSender, buffers: list[tuple[int, int]], buffer: pickle.PickleBuffer
) -> bool:
    data = buffer.raw()
    if len(data) < LARGE_BYTES:
        return True
    address = getattr(memoryview(buffer).obj, "address", None)  # Arrow's slices share a buffer
    buffers.append((sender.send_buffer(data, address), len(data)))
    return False
