"""What a checkpoint holds besides variables: the folder, paths, random states and options."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

from . import logging_state
from .bash import Bash, BashState

# Each run sets these anew.
_RUN_VARIABLE = re.compile(
    r"EXEC_(RUN_ID|SESSION_ID|OUTPUT_DIR|\w+_SUMMARY)|AGENT_ID|SCRIPTHUT_\w+"
)


class Place(TypedDict):
    """Where code runs and what it finds there, as changes to what its kernel started with.

    So the session's own variables, whose values must not be stored, are not in it.
    """

    folders: list[str]
    """The workspace and the kernel's private folder, which the other fields may name."""
    cwd: str | None
    first_path: list[str]
    path: list[str]
    environment: dict[str, str | None]
    bash: BashState


class Places:
    """Notes the kernel's place, and moves it to one that this or another kernel noted."""

    def __init__(self, bash: Bash, workspace: str, private_folder: str) -> None:
        """Call this before any of the user's code runs."""
        self._bash = bash
        self._folders = [private_folder, workspace]
        self._first_path = list(sys.path)
        self._first_environment = _environment()

    def current(self) -> Place:
        now, first = _environment(), self._first_environment
        cwd = None
        with contextlib.suppress(FileNotFoundError):  # it has been deleted
            cwd = os.getcwd()
        return Place(
            folders=self._folders,
            cwd=cwd,
            first_path=self._first_path,
            path=[os.fspath(entry) for entry in sys.path if isinstance(entry, (str, os.PathLike))],
            environment={
                name: now.get(name) for name in {*now, *first} if now.get(name) != first.get(name)
            },
            bash=self._bash.state(),
        )

    def enter(self, place: Place) -> None:
        """The working folder comes last, so all else is done if it raises an OSError."""
        here = dict(zip(place["folders"], self._folders))  # noqa: B905
        pattern = re.compile("(" + "|".join(map(re.escape, here)) + r")(?![^/:])")

        def moved(text: str) -> str:
            return pattern.sub(lambda match: here[match[0]], text)

        first_path = [moved(entry) for entry in place["first_path"]]
        path = [moved(entry) for entry in place["path"]]
        if first_path != self._first_path:  # another environment: take only what the code added
            added = [(index, entry) for index, entry in enumerate(path) if entry not in first_path]
            path = list(self._first_path)
            for index, entry in added:
                path.insert(index, entry)
        sys.path[:] = path

        wanted: dict[str, str | None] = {**dict.fromkeys(_environment()), **self._first_environment}
        wanted.update(
            {name: value and moved(value) for name, value in place["environment"].items()}
        )
        for name, value in wanted.items():
            if value is None:
                os.environ.pop(name, None)
            elif os.environ.get(name) != value:
                os.environ[name] = value
        self._bash.set_state(place["bash"], moved)
        if place["cwd"]:
            os.chdir(moved(place["cwd"]))


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _RUN_VARIABLE.fullmatch(name)}


class GlobalState(NamedTuple):
    """Something that a module keeps for the whole process. Each function takes the module."""

    module: str
    get: Callable[[Any], Any]
    set: Callable[[Any, Any], Any]


def _pandas_options(pandas: Any) -> dict[str, Any]:
    """From the tree itself, as asking for a deprecated option by name warns."""

    def flatten(tree: dict[str, Any], prefix: str) -> dict[str, Any]:
        found = {}
        for name, value in tree.items():
            is_branch = isinstance(value, dict) and name != "formatter"
            found.update(
                flatten(value, f"{prefix}{name}.") if is_branch else {prefix + name: value}
            )
        return found

    return flatten(vars(pandas.options)["d"], "")


def _set_pandas_options(pandas: Any, options: dict[str, Any]) -> None:
    for name, value in _changed(options, _pandas_options(pandas)).items():
        pandas.set_option(name, value)


def _plot_style(matplotlib: Any) -> dict[str, Any]:
    """Reading the back end would choose one."""
    return {name: matplotlib.rcParams[name] for name in matplotlib.rcParams if name != "backend"}


def _set_plot_style(matplotlib: Any, style: dict[str, Any]) -> None:
    matplotlib.rcParams.update(_changed(style, _plot_style(matplotlib)))


def _changed(wanted: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in wanted.items() if current.get(name, value) != value}


def _set_warning_filters(_: Any, filters: list[Any]) -> None:
    warnings.resetwarnings()
    warnings.filters.extend(filters)  # type: ignore[attr-defined]


GLOBAL_STATES = {
    "Python's random state": GlobalState(
        "random", lambda random: random.getstate(), lambda random, state: random.setstate(state)
    ),
    "NumPy's random state": GlobalState(
        "numpy.random",
        lambda random: random.get_state(legacy=False),
        lambda random, state: random.set_state(state),
    ),
    "PyTorch's random state": GlobalState(
        "torch",
        lambda torch: torch.get_rng_state().tolist(),
        lambda torch, state: torch.set_rng_state(torch.tensor(state, dtype=torch.uint8)),
    ),
    "the decimal context": GlobalState(
        "decimal",
        lambda decimal: decimal.getcontext().copy(),
        lambda decimal, context: decimal.setcontext(context),
    ),
    "NumPy's print options": GlobalState(
        "numpy",
        lambda numpy: numpy.get_printoptions(),
        lambda numpy, options: numpy.set_printoptions(**options),
    ),
    "NumPy's error handling": GlobalState(
        "numpy", lambda numpy: numpy.geterr(), lambda numpy, options: numpy.seterr(**options)
    ),
    "pandas' options": GlobalState("pandas", _pandas_options, _set_pandas_options),
    "polars' options": GlobalState(
        "polars", lambda polars: polars.Config.save(), lambda polars, text: polars.Config.load(text)
    ),
    "scikit-learn's options": GlobalState(
        "sklearn",
        lambda sklearn: sklearn.get_config(),
        lambda sklearn, options: sklearn.set_config(**options),
    ),
    "matplotlib's style": GlobalState("matplotlib", _plot_style, _set_plot_style),
    "the set-up of logging": GlobalState(
        "logging", lambda _: logging_state.current(), lambda _, state: logging_state.apply(state)
    ),
    "the warning filters": GlobalState(
        "warnings", lambda _: list(warnings.filters), _set_warning_filters
    ),
}
"""Checkpoints store these keys."""
