"""Keeps the modules in the workspace out of a Python kernel's way while it starts."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from .. import inkernel


@dataclass(frozen=True)
class Startup:
    """Where and with which variables a kernel's process starts."""

    folder: Path
    env: dict[str, str]
    code: str = ""
    """Python that gives the running kernel its session's folder and variables."""


def python_startup(env: Mapping[str, str], cwd: Path, workspace: Path, private: Path) -> Startup:
    """For a kernel that is to have `env` and `cwd`. It writes in the kernel's `private` folder."""
    entries = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    deferred = [
        entry
        for entry in entries
        if not os.path.isabs(entry) or Path(os.path.realpath(entry)) in (cwd, workspace)
    ]
    temporary = {}
    if deferred:
        temporary["PYTHONPATH"] = os.pathsep.join(e for e in entries if e not in deferred)
    restored = {name: env.get(name) for name in temporary}
    arguments = (str(cwd), restored, deferred)
    script = private / "ipython" / "profile_default" / "startup" / "enter_session.py"
    script.parent.mkdir(parents=True)
    script.write_text(_call("enter_before_first_cell", arguments), "utf-8")
    (folder := private / "start").mkdir()
    return Startup(folder, {**env, **temporary}, _call("enter_session", arguments))


def _call(function: str, arguments: tuple[object, ...]) -> str:
    """One expression, which leaves nothing in the user's namespace."""
    return f"exec({_source() + function + ascii(arguments)!r}, {{}})"


@functools.cache
def _source() -> str:
    return (files(inkernel) / "startup.py").read_text("utf-8")
