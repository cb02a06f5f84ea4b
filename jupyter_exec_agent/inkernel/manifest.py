"""A checkpoint's manifest, which is JSON and says how to load its other parts. It is stored."""

from __future__ import annotations

import importlib.util
import platform
from typing import Final, TypedDict

from .own_modules import OwnModule
from .protocol import MissingVariable
from .surroundings import Place

FORMAT: Final = 1


class PickleStream(TypedDict):
    """A part that holds one pickle for each of these variables, in order."""

    part: int
    names: list[str]


class Manifest(TypedDict):
    """All streams have one memo, and share the buffers."""

    format: int
    python: str
    bytecode: str | None
    """None if it has no function, and so suits any Python."""
    packages: dict[str, str]
    place: Place | None
    """None in a copy from a notebook's kernel, which adds variables and changes nothing else."""
    modules: dict[str, str]
    """For each variable that holds a module, the module's name."""
    submodules: list[str]
    """Those that were imported, of the packages among them."""
    own_modules: dict[str, OwnModule]
    streams: list[PickleStream]
    buffers: list[tuple[int, int]]
    """The part and the size of each out-of-band buffer."""
    global_states: int | None
    """A part with a pickled dictionary, whose values are pickles."""
    sources: dict[str, list[str]]
    """The lines of each cell that defined a saved function, by its file name."""
    run_ids: dict[str, str | None]
    """The run that last assigned each variable, saved or not."""
    missing: list[MissingVariable]


def python_version() -> str:
    return f"{platform.python_implementation()} {platform.python_version()}"


def bytecode_version() -> str:
    """Functions are stored as bytecode, which suits only a Python that has the same value."""
    return importlib.util.MAGIC_NUMBER.hex()
