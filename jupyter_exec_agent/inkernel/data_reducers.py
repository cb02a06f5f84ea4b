"""Pickles NumPy's, pandas' and polars' data without a copy of it, and with its sharing right.

Large data goes into parts of its own, which the server stores once and a restore maps.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Iterable
from typing import Any

from . import rebuilding
from .code_reducers import Reduced
from .part_sender import PartSender

LARGE_BYTES = 2**18
_PIECE_ITEMS = 2**14
_PIECE_BYTES = 400_000
# A table's view of less than this share of an array is copied out of it.
_MIN_SHARE_OF_BASE = 1 / 16
# Values without an identity that matters, by the name of their type.
_PLAIN_VALUES = {
    *("builtins.str", "builtins.bytes", "builtins.int", "builtins.float", "builtins.bool"),
    *("builtins.NoneType", "datetime.date", "datetime.datetime", "decimal.Decimal"),
}
_PANDAS_NULLS = ("NAType", "NaTType")


class Call:
    """Stands for what a function will return when the pickle is loaded."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._reduced = (function, arguments)

    def __reduce__(self) -> Reduced:
        return self._reduced


class _TableBoundary:
    """A pickler has no hook for the end of an object, so it meets one of these at each end."""

    def __init__(self, step: int) -> None:
        self.step = step


class DataReducers:
    """The reducers of one pickler. `check` is called during long work, and may raise."""

    def __init__(self, sender: PartSender, check: Callable[[], None]) -> None:
        self._sender = sender
        self._check = check
        self._table_depth = 0
        # Each of these holds the object as well, so that nothing else can take its id or address.
        self._table_slices: dict[int, tuple[Any, Any]] = {}
        self._object_pieces: dict[tuple[Any, ...], tuple[Any, list[Call]]] = {}

    def reduce(self, value: Any) -> Reduced:
        kind = type(value)
        if kind is _TableBoundary:
            self._table_depth += value.step
            return tuple, ()
        if numpy := sys.modules.get("numpy"):
            if kind is numpy.ndarray:
                return self._array(value)
            if kind is numpy.memmap and value.filename:
                raise pickle.PicklingError("it is, or holds, a memory-mapped file")
        if pandas := sys.modules.get("pandas"):
            if issubclass(kind, (pandas.DataFrame, pandas.Series)):
                return self._table(value)
            is_arrow = issubclass(kind, getattr(pandas.arrays, "ArrowExtensionArray", ()))
            if is_arrow and value.nbytes >= LARGE_BYTES:  # its own pickle joins its chunks
                return rebuilding.arrow_backed_array, (value.dtype, value.__arrow_array__())
        polars = sys.modules.get("polars")
        if polars and kind in (polars.DataFrame, polars.Series):
            return self._polars(value, polars)
        return NotImplemented

    def _table(self, table: Any) -> Reduced:
        """Pickles a new slice of it, and never the arrays that it may share with other tables.

        pandas copies shared data before it writes. A pickle keeps the sharing and loses the note
        of it, so that after a restore a write to one table would change another.
        """
        if id(table) not in self._table_slices:
            new = table.iloc[0 : len(table)]
            self._table_slices[id(table)] = (table, new)
            self._table_slices[id(new)] = (new, new)
        new = self._table_slices[id(table)][1]
        if new is table or type(new) is not type(table):
            return NotImplemented
        return rebuilding.middle, (_TableBoundary(1), new, _TableBoundary(-1))

    def _array(self, array: Any) -> Reduced:
        base = _base_of(array) if array.nbytes else None
        if array.dtype == object:
            return self._object_array(array, base)
        if array.dtype.hasobject or base is None:
            return NotImplemented
        low, high = _bounds(array)
        layout = (array.dtype, array.shape, array.strides, array.flags.writeable)
        if base is not array and not self._table_depth:  # a write to either shows in both
            return rebuilding.array, (base, _address(array) - _address(base), *layout)
        if base is array and array.nbytes < LARGE_BYTES and not array.flags.forc:
            # Its views need it laid out as it is, which NumPy's own pickle would not do.
            return rebuilding.array, (bytearray(array.ravel("K").view("u1")), 0, *layout)
        if min(array.nbytes, high - low) < LARGE_BYTES:
            return NotImplemented
        if array.nbytes < base.nbytes * _MIN_SHARE_OF_BASE and not array.flags.forc:
            return rebuilding.middle, (None, array.copy(), None)
        if array.nbytes < base.nbytes * _MIN_SHARE_OF_BASE:
            base = array
        # All of the base is sent, so that a table that has lost a column is not stored again.
        number = self._sender.send_buffer(base.ravel("K").view("u1").data, _address(base))
        memory = Call(rebuilding.part, number, low - _address(base), high - low)
        return rebuilding.array, (memory, _address(array) - low, *layout)

    def _object_array(self, array: Any, base: Any) -> Reduced:
        """Text is pickled in pieces, as one pickler would keep a note of every string."""
        is_view = base is not None and base is not array and base.flags.c_contiguous
        if is_view and not self._table_depth:
            layout = (array.shape, array.strides, array.flags.writeable)
            return rebuilding.object_view, (base, _address(array) - _address(base), *layout)
        if array.size < _PIECE_ITEMS:
            return NotImplemented
        key = (_address(array), array.shape, array.strides)
        if key not in self._object_pieces:
            starts = range(0, array.size, _PIECE_ITEMS)
            if not all(self._is_plain(array.flat[at : at + _PIECE_ITEMS]) for at in starts):
                return NotImplemented
            pieces = self._pieces(array.flat[at : at + _PIECE_ITEMS].tolist() for at in starts)
            self._object_pieces[key] = (array, pieces)
        arguments = (self._object_pieces[key][1], array.shape, array.flags.writeable)
        return rebuilding.object_array, arguments

    def _is_plain(self, values: Any) -> bool:
        self._check()
        return all(
            f"{kind.__module__}.{kind.__name__}" in _PLAIN_VALUES
            or (kind.__name__ in _PANDAS_NULLS and kind.__module__.startswith("pandas"))
            for kind in set(map(type, values.tolist()))
        )

    def _polars(self, value: Any, polars: Any) -> Reduced:
        """polars pickles an object by making a copy of all of it."""
        size = int(value.estimated_size())
        if size < LARGE_BYTES:
            return NotImplemented
        if isinstance(value, polars.DataFrame):
            return polars.DataFrame, (value.get_columns(),)
        # A power of two, so that the pieces stay the same when one value changes.
        rows = 1 << max(0, (len(value) * _PIECE_BYTES // size).bit_length() - 1)
        pieces = self._pieces(value.slice(at, rows) for at in range(0, len(value), rows))
        return rebuilding.polars_series, (pieces,)

    def _pieces(self, values: Iterable[Any]) -> list[Call]:
        """Sends each value as a pickle of its own, so that only one is in memory at a time."""
        if self._sender.only_counts:
            return []
        pieces = []
        for value in values:
            data = pickle.dumps(value, 5)
            number = self._sender.send_buffer(data)
            pieces.append(Call(rebuilding.piece, Call(rebuilding.part, number, 0, len(data))))
        return pieces


def _address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def _bounds(array: Any) -> tuple[int, int]:
    """The address of its first byte, and of the one after its last."""
    spans = [stride * (length - 1) for stride, length in zip(array.strides, array.shape)]  # noqa: B905
    start = _address(array)
    low = start + sum(span for span in spans if span < 0)
    return low, start + sum(span for span in spans if span > 0) + array.itemsize


def _is_dense(array: Any) -> bool:
    """Whether it is contiguous once its axes are in the right order."""
    if array.flags.forc:
        return True
    longest_stride_first = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    return bool(array.transpose(longest_stride_first).flags.c_contiguous)


def _base_of(array: Any) -> Any:
    """The outermost dense array that holds this one's memory. It may be itself, or None."""
    low, high = _bounds(array) if array.base is not None else (0, 0)
    found = array if _is_dense(array) else None
    owner = array.base
    while owner is not None:
        is_array = type(owner) is type(array)
        is_alike = is_array and (owner.dtype == array.dtype or not owner.dtype.hasobject)
        if is_alike and _is_dense(owner):
            start = _address(owner)
            if start <= low and high <= start + owner.nbytes:
                found = owner
        # The windows of `as_strided` have an object between them and their array.
        owner = owner.base if is_array or type(owner).__name__ == "DummyArray" else None
    return found
