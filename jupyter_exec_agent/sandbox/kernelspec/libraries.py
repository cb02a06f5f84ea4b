"""Finds a person's R and Julia packages. Both look under HOME, which differs in a kernel."""

import contextlib
import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from ..filesystem import glob_in

_R_SETTING = re.compile(r"""^\s*(R_LIBS(?:_USER|_SITE)?)\s*=\s*["']?(.*?)["']?\s*$""", re.MULTILINE)
# R's default libraries on Linux and macOS, each with a glob that shows whether it is in use.
_R_DEFAULTS = {"R/%p-library/%v": "R/*-library", "Library/R/%a/%v/library": "Library/R"}
# Not the rest of a depot: `servers` holds tokens, `logs` and `config` a person's own code.
_JULIA_FOLDERS = (
    *("artifacts", "compiled", "conda", "dev", "environments", "juliaup", "packages"),
    *("registries", "scratchspaces"),
)


@dataclass
class Libraries:
    """Folders that a kernel may read, and the variables that lead it to them."""

    folders: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def libraries_for(language: str, variables: Mapping[str, str], kernel_home: str) -> Libraries:
    """`variables` are those that the kernel would have outside the sandbox."""
    if language == "r":
        return _r_libraries(variables, kernel_home)
    if language == "julia":
        return _julia_libraries(variables, kernel_home)
    return Libraries()


def _r_libraries(variables: Mapping[str, str], kernel_home: str) -> Libraries:
    home = Path.home()
    libraries = Libraries()
    settings = {name: value for name, value in variables.items() if name.startswith("R_LIBS")}
    with contextlib.suppress(OSError):  # only these lines: people keep keys in this file too
        for name, value in _R_SETTING.findall(os.fsdecode((home / ".Renviron").read_bytes())):
            settings[name] = Template(value).safe_substitute(settings, HOME=home)
    for default, pattern in _R_DEFAULTS.items():
        if glob_in(home, pattern):
            settings.setdefault("R_LIBS_USER", str(home / default))
    for name, value in settings.items():
        entries = [os.path.expanduser(entry) for entry in value.split(os.pathsep) if entry]
        for entry in filter(os.path.isabs, entries):
            # R fills in its platform and version for %p, %v and the like.
            pattern = re.sub("%[a-zA-Z]", "*", glob.escape(entry))
            libraries.folders += map(Path, glob.glob(pattern))
        if name == "R_LIBS_USER":  # R installs into the first that exists
            entries.insert(0, f"{kernel_home}/R/%p-library/%v")
        libraries.variables[name] = os.pathsep.join(entries)
    return libraries


def _julia_libraries(variables: Mapping[str, str], kernel_home: str) -> Libraries:
    entries = variables.get("JULIA_DEPOT_PATH", "").split(os.pathsep)
    depots = [Path(os.path.expanduser(entry or "~/.julia")) for entry in entries]
    folders = [depot / name for depot in depots for name in _JULIA_FOLDERS]
    # Julia writes to the first depot. The empty entry at the end stands for its bundled ones.
    path = os.pathsep.join([f"{kernel_home}/.julia", *map(str, dict.fromkeys(depots)), ""])
    return Libraries(folders, {"JULIA_DEPOT_PATH": path})
