"""Reads a stored checkpoint's parts, and loads its variables one after another."""

from __future__ import annotations

import mmap
import os
import pickle
from collections.abc import Callable, Collection, Iterator
from typing import Any

from . import cloudpickle, patches, rebuilding
from .manifest import Manifest
from .protocol import BLOCK_BYTES, StoredPart
from .text import reason_of

# Python keeps a descriptor open for each mapping, and a process often may have only 1,024.
_MAX_MAPPINGS = 128
_MIN_MAPPED_BYTES = 2 * BLOCK_BYTES
# How many values each opcode takes from the stack, for those that build objects from others.
# None means all that follow the last mark.
_MAKERS = {
    **dict.fromkeys((pickle.REDUCE, pickle.NEWOBJ, pickle.STACK_GLOBAL, pickle.TUPLE2), 2),
    pickle.TUPLE1: 1,
    pickle.TUPLE3: 3,
    pickle.NEWOBJ_EX: 3,
    **dict.fromkeys((pickle.TUPLE, pickle.FROZENSET), None),
}
_CHANGERS = {
    pickle.BUILD: 1,
    pickle.APPEND: 1,
    pickle.SETITEM: 2,
    **dict.fromkeys((pickle.APPENDS, pickle.SETITEMS, pickle.ADDITEMS), None),
}


class Parts:
    """A checkpoint's parts, in the read-only folder where the server has put their blobs."""

    def __init__(self, folder: str, parts: list[StoredPart]) -> None:
        self._folder = folder
        self._parts = {part["number"]: part for part in parts}
        largest = sorted(parts, key=lambda part: part["size"])[-_MAX_MAPPINGS:]
        self._mappable = {part["number"] for part in largest}
        self._mapping_count = 0

    def read(self, number: int, offset: int = 0, length: int | None = None) -> memoryview:
        """Private, writable memory. Large parts share their pages until something writes."""
        part = self._parts[number]
        length = part["size"] - offset if length is None else length
        is_worth_mapping = number in self._mappable and length >= _MIN_MAPPED_BYTES
        with open(os.path.join(self._folder, part["blob"]), "rb") as file:
            if is_worth_mapping and self._mapping_count < 2 * _MAX_MAPPINGS:
                self._mapping_count += 1
                skipped = offset % mmap.ALLOCATIONGRANULARITY
                mapping = mmap.mmap(
                    file.fileno(),
                    skipped + length,
                    access=mmap.ACCESS_COPY,
                    offset=offset - skipped,
                )
                memory = memoryview(mapping)[skipped:]
            else:
                memory = memoryview(bytearray(length))
                file.seek(offset)
                file.readinto(memory)
        for patch_offset, blob in part["patches"]:
            start = max(offset, patch_offset)
            if start < min(offset + length, patch_offset + BLOCK_BYTES):
                with open(os.path.join(self._folder, blob), "rb") as file:
                    file.seek(start - patch_offset)
                    file.readinto(memory[start - offset :])
        return memory


class _Input:
    """The unpickler's file. It reads whichever part it was last given."""

    def __init__(self) -> None:
        self._rest = memoryview(b"")

    def switch_to(self, part: memoryview) -> None:
        self._rest = part

    def read(self, size: int) -> bytes:
        return bytes(self._take(size))

    def readinto(self, target: memoryview) -> int:
        data = self._take(len(target))
        target[: len(data)] = data
        return len(data)

    def readline(self) -> bytes:
        raise pickle.UnpicklingError("Protocol 5 has no lines.")

    def _take(self, size: int) -> memoryview:
        data, self._rest = self._rest[:size], self._rest[size:]
        return data


class VariableLoader:
    """Loads the variables, and passes each to `bind` at once: the next may need it as a global."""

    def __init__(
        self,
        manifest: Manifest,
        parts: Parts,
        refused_packages: dict[str, str],
        bind: Callable[[str, Any], None],
    ) -> None:
        """No object of the `refused_packages` is loaded. Their values say why."""
        self._manifest = manifest
        self._parts = parts
        self._refused_packages = refused_packages
        self._bind = bind

    def load(self) -> dict[str, str]:
        """Returns why each variable that could not be loaded could not."""
        try:
            self._load_quickly()
        except MemoryError:
            raise
        except Exception:
            return self._salvage()
        return {}

    def _load_quickly(self) -> None:
        file = _Input()
        unpickler = self._new_unpickler(pickle.Unpickler, file)
        for name in self._names(file):
            self._bind(name, unpickler.load())

    def _salvage(self) -> dict[str, str]:
        """Loads all that does not depend on a failure.

        The first pass binds globals that an earlier variable's `__setstate__` may have lacked.
        After that it goes on until it has found all the objects that hold a broken one.
        """
        self._load_past_failures({})
        broken_in_memo: dict[int, str] = {}
        while True:
            failures, found = self._load_past_failures(broken_in_memo)
            if found.keys() <= broken_in_memo.keys():
                return failures
            broken_in_memo.update(found)

    def _load_past_failures(
        self, broken_in_memo: dict[int, str]
    ) -> tuple[dict[str, str], dict[int, str]]:
        file = _Input()
        unpickler = self._new_unpickler(patches.stepwise_unpickler(), file)
        tracker = _FailureTracker(unpickler, broken_in_memo)
        failures = {}
        for name in self._names(file):
            value, reason = tracker.load()
            if reason:
                failures[name] = reason
            else:
                self._bind(name, value)
        return failures, tracker.broken_in_memo()

    def _names(self, file: _Input) -> Iterator[str]:
        for stream in self._manifest["streams"]:
            file.switch_to(self._parts.read(stream["part"]))
            yield from stream["names"]

    def _new_unpickler(self, base: Any, file: _Input) -> Any:
        parts, refused = self._parts, self._refused_packages

        def find_class(unpickler: Any, module: str, name: str) -> Any:
            if module == "__main__":  # that would be whatever has the name now
                raise pickle.UnpicklingError(f"it can be found only by its name, {name}")
            if reason := refused.get(module.partition(".")[0]):
                raise pickle.UnpicklingError(reason)
            found = base.find_class(unpickler, module, name)
            return parts.read if found is rebuilding.part else found

        patches.forget_pickled_classes(cloudpickle)
        buffers = (parts.read(number, 0, size) for number, size in self._manifest["buffers"])
        return type("Unpickler", (base,), {"find_class": find_class})(file, buffers=buffers)


class _FailureTracker:
    """Lets an unpickler go on after an object fails to load, and knows what that has spoilt."""

    def __init__(self, unpickler: Any, broken_in_memo: dict[int, str]) -> None:
        """`broken_in_memo` is from an earlier pass. A cycle can hold an object before it fails."""
        self._unpickler = unpickler
        self._first_failure: str | None = None
        self._memo = unpickler.memo
        self._known_in_memo = broken_in_memo
        self._broken: dict[int, tuple[Any, str]] = {}
        patches.wrap_opcodes(unpickler, [*_MAKERS, *_CHANGERS], self._build)
        patches.wrap_opcodes(unpickler, [pickle.MEMOIZE], self._memoize)

    def load(self) -> tuple[Any, str | None]:
        """The next pickle's value, and why it is broken if it is."""
        self._first_failure = None
        value = self._unpickler.load()
        return value, self._first_failure or self._why_broken([value])

    def _why_broken(self, values: Collection[Any]) -> str | None:
        return next((self._broken[id(v)][1] for v in values if id(v) in self._broken), None)

    def broken_in_memo(self) -> dict[int, str]:
        reasons = ((index, self._why_broken([value])) for index, value in self._memo.items())
        return {index: reason for index, reason in reasons if reason}

    def _memoize(self, step: Callable[[Any], None], opcode: bytes, unpickler: Any) -> None:
        if reason := self._known_in_memo.get(len(self._memo)):
            self._mark(unpickler.stack[-1], reason)
        step(unpickler)

    def _build(self, step: Callable[[Any], None], opcode: bytes, unpickler: Any) -> None:
        is_change = opcode in _CHANGERS
        count = _CHANGERS[opcode] if is_change else _MAKERS[opcode]
        depth = len(unpickler.metastack)
        stack = unpickler.metastack[-1] if count is None else unpickler.stack
        height = len(stack) - (count or 0)
        operands = list(unpickler.stack) if count is None else stack[height:]
        reason = self._why_broken(
            [*operands, *stack[height - 1 : height]] if is_change else operands
        )
        if reason is None:
            try:
                return step(unpickler)
            except MemoryError:
                raise
            except Exception as error:
                reason = reason_of(error)
        # Leave the stack as the opcode would have, with a broken object as its result.
        if count is None and len(unpickler.metastack) == depth:
            unpickler.pop_mark()
        del stack[height:]
        if not is_change:
            stack.append(object())
        self._mark(stack[-1], reason)
        self._first_failure = self._first_failure or reason
        return None

    def _mark(self, value: Any, reason: str) -> None:
        self._broken[id(value)] = (value, reason)
