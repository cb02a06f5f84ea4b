"""Makes the kernel what it was at a checkpoint. A failure leaves it as it is."""

from __future__ import annotations

import contextlib
import importlib
import json
import linecache
import os
import pickle
import sys
from typing import Any

from . import manifest, own_modules, unsaved
from .bindings import Bindings, missing
from .manifest import Manifest
from .modules import ModuleWatcher
from .pickling import version_of
from .protocol import MAX_LISTED_NAMES, MissingVariable, RestoreReport, RestoreSetup
from .surroundings import GLOBAL_STATES, Place, Places
from .text import reason_of
from .unpickling import Parts, VariableLoader


class CheckpointUnusable(Exception):
    """The checkpoint does not suit this kernel. Agents see this name as the error's type."""


class PackagesChanged(CheckpointUnusable):
    """Only the objects of some packages do not suit this kernel."""


class Restorer:
    """Restores checkpoints in this kernel. Create it before any of the user's code runs."""

    def __init__(
        self,
        shell: Any,
        bindings: Bindings,
        places: Places,
        modules: ModuleWatcher,
        lent_folder: str,
    ) -> None:
        self._shell = shell
        self._bindings = bindings
        self._places = places
        self._modules = modules
        self._lent_folder = lent_folder
        self._first_place = places.current()
        self._first_states = _current_states()

    def restore(self, setup: RestoreSetup) -> RestoreReport:
        namespace = self._shell.user_ns
        variables, place, states = (
            self._bindings.variables(),
            self._places.current(),
            _current_states(),
        )
        before = namespace.copy()
        try:
            if setup["manifest"] is None:
                return self._reset(variables)
            parts = Parts(self._lent_folder, setup["parts"])
            content = json.loads(bytes(parts.read(setup["manifest"])))
            return self._load(content, parts, variables, partial=setup["partial"])
        except BaseException:
            namespace.update(before)
            for name in namespace.keys() - before.keys():
                del namespace[name]
            self._enter(place)
            _set_states(states)
            raise

    def _reset(self, variables: dict[str, Any]) -> RestoreReport:
        self._enter(self._first_place)
        _set_states(self._first_states)
        self._remove(set(variables))
        return RestoreReport(names=[], count=0, missing=[], is_exact=True)

    def _load(
        self, content: Manifest, parts: Parts, variables: dict[str, Any], *, partial: bool
    ) -> RestoreReport:
        _check_python(content)
        place, states = content["place"], content["global_states"]
        others = self._enter(place) if place else []  # first, as imports need its `sys.path`
        changed = _changed_packages(content["packages"])
        if changed and not partial:
            raise PackagesChanged(f"{'; '.join(changed.values())}.")
        failures = self._import_modules(content)
        failures.update(VariableLoader(content, parts, changed, self._bind).load())
        if states is not None:
            others += _load_states(pickle.loads(parts.read(states)))
        for file_name, lines in content["sources"].items():
            linecache.cache[file_name] = (sum(map(len, lines)), None, lines, file_name)

        run_ids = content["run_ids"]
        lacking = content["missing"] + [
            missing(name, f"it could not be loaded: {reason}", run_ids[name])
            for name, reason in sorted(failures.items())
        ]
        restored = run_ids.keys() - {variable["name"] for variable in lacking}
        if place:
            kept = self._keep_what_is_still_here(lacking, variables)
            self._remove(set(self._shell.user_ns) & {*variables, *run_ids} - restored - kept)
        else:  # a copy, which is this run's doing
            run_ids = dict.fromkeys(restored, os.environ.get("EXEC_RUN_ID"))
        values = {name: self._shell.user_ns[name] for name in restored}
        others += own_modules.reconnect(
            content["own_modules"], self._modules.own_versions(), values
        )
        self._bindings.on_restored({name: run_ids[name] for name in restored})
        return RestoreReport(
            names=sorted(restored)[:MAX_LISTED_NAMES],
            count=len(restored),
            missing=[*lacking, *others][:MAX_LISTED_NAMES],
            is_exact=not failures and not others,
        )

    def _bind(self, name: str, value: Any) -> None:
        self._shell.user_ns[name] = value

    def _enter(self, place: Place) -> list[MissingVariable]:
        try:
            self._places.enter(place)
        except OSError as error:
            return [missing("(the working folder)", reason_of(error), None)]
        return []

    def _import_modules(self, content: Manifest) -> dict[str, str]:
        failures = {}
        for name, module in content["modules"].items():
            try:
                self._bind(name, importlib.import_module(module))
            except Exception as error:
                failures[name] = reason_of(error)
        for module in content["submodules"]:
            if module not in sys.modules:
                with contextlib.suppress(Exception):  # some are made by code, and have no file
                    importlib.import_module(module)
        return failures

    def _keep_what_is_still_here(
        self, lacking: list[MissingVariable], variables: dict[str, Any]
    ) -> set[str]:
        """Undoing a mistake must not close a connection that no checkpoint could bring back."""
        for variable in lacking:
            name = variable["name"]
            if name in variables and self._bindings[name].run_id == variable["run_id"]:
                self._bind(name, variables[name])
                variable["kept"] = True
        kept = {variable["name"]: variable for variable in lacking if variable["kept"]}
        namespace = self._shell.user_ns
        replaced = {name: old for name, old in variables.items() if namespace.get(name) is not old}
        for name, variable in kept.items():
            if held := unsaved.replaced_objects_in(variables[name], replaced):
                warning = f"it still uses the old {', '.join(held[:5])}, so make it again"
                variable["reason"] = f"{warning}; {variable['reason']}"
        return set(kept)

    def _remove(self, names: set[str]) -> None:
        """One that hid a name of IPython's, such as `open`, gives way to that again."""
        namespace, hidden = self._shell.user_ns, self._shell.user_ns_hidden
        for name in names:
            if name in hidden:
                namespace[name] = hidden[name]
            else:
                namespace.pop(name, None)


def _check_python(content: Manifest) -> None:
    if content["format"] > manifest.FORMAT:
        raise CheckpointUnusable("It was saved by a newer release of jupyter-exec-agent.")
    if content["bytecode"] not in (None, manifest.bytecode_version()):
        raise CheckpointUnusable(
            f"It was saved with {content['python']}, and this is {manifest.python_version()}."
        )


def _changed_packages(versions: dict[str, str]) -> dict[str, str]:
    """A sentence for each package that is not as it was."""
    changed = {}
    for name, version in versions.items():
        try:
            found = version_of(importlib.import_module(name))
        except ImportError as error:
            changed[name] = (
                f"It holds objects of {name} {version}, which cannot be imported ({error})"
            )
            continue
        if found and found != version:
            changed[name] = f"It holds objects of {name} {version}, and this kernel has {found}"
    return changed


def _current_states() -> dict[str, Any]:
    states = {}
    for title, state in GLOBAL_STATES.items():
        if module := sys.modules.get(state.module):
            with contextlib.suppress(Exception):  # a module of the user's may have the name
                states[title] = state.get(module)
    return states


def _set_states(states: dict[str, Any]) -> None:
    for title, value in states.items():
        with contextlib.suppress(Exception):
            _set_state(title, value)


def _load_states(pickles: dict[str, bytes]) -> list[MissingVariable]:
    """Importing a module can change another's state, so all are imported before any is set."""
    values, failures = {}, {}
    for title, data in pickles.items():
        try:
            importlib.import_module(GLOBAL_STATES[title].module)
            values[title] = pickle.loads(data)
        except Exception as error:
            failures[title] = reason_of(error)
    for title, value in values.items():
        try:
            _set_state(title, value)
        except Exception as error:
            failures[title] = reason_of(error)
    return [missing(f"({title})", reason, None) for title, reason in failures.items()]


def _set_state(title: str, value: Any) -> None:
    state = GLOBAL_STATES[title]
    state.set(sys.modules[state.module], value)
