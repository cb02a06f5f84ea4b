"""Saves the variables once: finds out which can be pickled, and sends those to the server."""

from __future__ import annotations

import contextlib
import json
import linecache
import pickle
import sys
import types
from collections.abc import Callable
from typing import Any

from . import manifest, own_modules, unsaved
from .bindings import Bindings, missing
from .data_reducers import LARGE_BYTES
from .manifest import Manifest, PickleStream
from .part_sender import PartSender, StreamPart, TooLarge
from .pickling import VariablePickler
from .protocol import MAX_LISTED_NAMES, SaveAnswer
from .save_guard import SaveGuard, Stopped, TooCostly
from .surroundings import GLOBAL_STATES, Place
from .text import reason_of


class _LeftOut(Exception):
    """A variable could not be pickled. Its binding says why."""


class _IsLarge(BaseException):
    """Ends the trial of a variable whose pickle is large."""


class Save:
    """One attempt at a checkpoint. `run` raises `Stopped` or `TooLarge` if there is to be none.

    `large_names` lasts from save to save. Those variables are pickled first and in a fixed order,
    because a pickle changes with the number of objects before it, and would be stored again.
    """

    def __init__(
        self,
        bindings: Bindings,
        guard: SaveGuard,
        max_bytes: int,
        thorough: bool,
        large_names: list[str],
    ) -> None:
        self._bindings = bindings
        self._guard = guard
        self._max_bytes = max_bytes
        self._thorough = thorough
        self._large_names = large_names
        self._sender = PartSender(guard.send, self._max_bytes)

    def run(self, place: Place, module_versions: dict[str, int]) -> SaveAnswer:
        content, values = self._send(self._bindings.variables())
        content["bytecode"] = manifest.bytecode_version()
        content["place"] = place
        content["own_modules"] = own_modules.describe(module_versions, values)
        content["global_states"] = self._send_global_states()
        content["missing"] += unsaved.default_databases()
        return self._send_manifest(content, values)

    def copy(self, variables: dict[str, Any]) -> SaveAnswer:
        """Only these, and nothing of the kernel's environment, folder or settings."""
        return self._send_manifest(*self._send(variables))

    def send_answer(self, answer: bytes) -> None:
        self._sender.label = "(answer)"
        self._sender.size = 0  # it must go out even if the variables were over the limit
        self._sender.send_buffer(answer)

    def _send(self, variables: dict[str, Any]) -> tuple[Manifest, dict[str, Any]]:
        """Returns their manifest, and the values that were sent."""
        modules = {name: value.__name__ for name, value in variables.items() if _is_module(value)}
        values = {
            name: value
            for name, value in variables.items()
            if name not in modules and self._bindings[name].is_worth_trying(thorough=self._thorough)
        }
        self._large_names[:] = [name for name in self._large_names if name in values]
        self._leave_out_what_fails(values)
        pickler, streams = self._send_variables(values)
        for name in values:
            self._bindings[name].on_saved()

        run_ids = {name: self._bindings[name].run_id for name in variables}
        left_out = [
            missing(name, self._bindings[name].failure or "", run_ids[name])
            for name in sorted(variables.keys() - values.keys() - modules.keys())
        ]
        content = Manifest(
            format=manifest.FORMAT,
            python=manifest.python_version(),
            bytecode=manifest.bytecode_version() if pickler.has_code else None,
            packages=pickler.package_versions(),
            place=None,
            modules=modules,
            submodules=_imported_submodules(set(modules.values())),
            own_modules={},
            streams=streams,
            buffers=pickler.buffers,
            global_states=None,
            sources=_cell_sources(pickler.file_names),
            run_ids=run_ids,
            missing=left_out,
        )
        return content, values

    def _send_manifest(self, content: Manifest, values: dict[str, Any]) -> SaveAnswer:
        modules, left_out = content["modules"], content["missing"]
        self._sender.label = "(manifest)"
        return SaveAnswer(
            outcome="saved",
            manifest=self._sender.send_buffer(json.dumps(content).encode()),
            names=sorted([*values, *modules])[:MAX_LISTED_NAMES],
            count=len(values) + len(modules),
            missing=left_out[:MAX_LISTED_NAMES],
        )

    def _leave_out_what_fails(self, values: dict[str, Any]) -> None:
        """Tries each small variable alone, and sends nothing.

        A failure then spoils no memo, and arrays that are over the limit cost no time or disk.
        """
        counter = PartSender(None, self._max_bytes)
        for name in [name for name in values if name not in self._large_names]:
            try:
                self._pickle(VariablePickler(counter, self._guard.check), _trial(), name, values)
            except _IsLarge:
                self._large_names.append(name)
            except _LeftOut:
                del values[name]

    def _send_variables(self, values: dict[str, Any]) -> tuple[VariablePickler, list[PickleStream]]:
        """A variable that fails only now makes it start again without that one."""
        while True:
            self._guard.measure_memory_anew()
            self._sender.start_again()
            pickler = VariablePickler(self._sender, self._guard.check)
            groups = [[name] for name in self._large_names if name in values]
            groups.append([name for name in values if name not in self._large_names])
            with contextlib.suppress(_LeftOut):
                return pickler, [self._send_stream(pickler, names, values) for names in groups]
            del pickler

    def _send_stream(
        self, pickler: VariablePickler, names: list[str], values: dict[str, Any]
    ) -> PickleStream:
        stream = StreamPart(self._sender, names[0] if len(names) == 1 else "(small variables)")
        for name in names:
            self._sender.label = name
            try:
                self._pickle(pickler, stream.write, name, values)
            except _LeftOut:
                del values[name]
                raise
        stream.close()
        return PickleStream(part=stream.number, names=names)

    def _pickle(
        self,
        pickler: VariablePickler,
        write: Callable[[memoryview], None],
        name: str,
        values: dict[str, Any],
    ) -> None:
        try:
            with self._guard.pickling():
                pickler.write_to(write, values[name])
        except Stopped as stop:
            self._bindings[name].on_stalled(stop.stalled_secs)
            raise
        except (TooLarge, _IsLarge):
            raise
        except TooCostly as error:
            self._bindings[name].on_failure(str(error), is_hopeless=True)
            raise _LeftOut from None
        except BaseException as error:  # the user's own code may raise anything, even SystemExit
            self._bindings[name].on_failure(reason_of(error), is_hopeless=False)
            raise _LeftOut from None

    def _send_global_states(self) -> int:
        """Each has a pickle of its own, so that none spoils another or ties down a version."""
        pickles = {}
        self._sender.label = "(global states)"
        for title, state in GLOBAL_STATES.items():
            if module := sys.modules.get(state.module):
                data = bytearray()
                with contextlib.suppress(Exception, TooCostly), self._guard.pickling():
                    pickler = VariablePickler(self._sender, self._guard.check)
                    pickler.write_to(data.extend, state.get(module))
                    pickles[title] = bytes(data)
        return self._sender.send_buffer(pickle.dumps(pickles, 5))


def _trial() -> Callable[[memoryview], None]:
    """A file that keeps nothing, and takes only so much."""
    size = 0

    def write(data: memoryview) -> None:
        nonlocal size
        size += len(data)
        if size > LARGE_BYTES:
            raise _IsLarge

    return write


def _is_module(value: Any) -> bool:
    """Whether it is one that can be imported again."""
    is_module = issubclass(type(value), types.ModuleType)
    return is_module and sys.modules.get(getattr(value, "__name__", "")) is value


def _imported_submodules(packages: set[str]) -> list[str]:
    """`import xml.dom.minidom` binds only `xml`, and importing that alone would not do."""
    prefixes = tuple(f"{package}." for package in packages)
    return [name for name in list(sys.modules) if name.startswith(prefixes) and "._" not in name]


def _cell_sources(file_names: set[str]) -> dict[str, list[str]]:
    """IPython enters a cell in the line cache without a time of change, as it has no file."""
    entries = ((name, linecache.cache.get(name, ())) for name in sorted(file_names))
    return {name: entry[2] for name, entry in entries if len(entry) == 4 and entry[1] is None}
