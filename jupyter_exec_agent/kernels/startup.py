"""Where and with which variables a local kernel starts, and how it gets its session's later."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from .. import inkernel
from ..sandbox.command import KernelCommand


@dataclass(frozen=True)
class Startup:
    """Where and with which variables a kernel's process starts."""

    folder: Path
    env: dict[str, str]
    code: str = ""
    """Python that gives the running kernel its session's folder and variables."""


def prepare_startup(
    command: KernelCommand, env: Mapping[str, str], cwd: Path, workspace: Path, private: Path
) -> Startup:
    """For a kernel that is to have `env` and `cwd`. It writes in the kernel's `private` folder."""
    temporary = dict(command.startup_variables)
    for path in command.home_links:
        link = private / "home" / path.relative_to(Path.home())
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
        temporary["HOME"] = str(private / "home")
    if command.language != "python":  # it runs no code of ours, so it keeps what it starts with
        return Startup(cwd, {**env, **temporary})

    entries = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    deferred = [
        entry
        for entry in entries
        if not os.path.isabs(entry) or Path(os.path.realpath(entry)) in (cwd, workspace)
    ]
    if deferred:
        temporary["PYTHONPATH"] = os.pathsep.join(e for e in entries if e not in deferred)
    if folder := command.found.start_folder:
        temporary["PYTHONSAFEPATH"] = "1"  # code may be able to write in that folder
    else:
        (folder := private / "start").mkdir()
    session = {
        "cwd": str(cwd),
        "variables": {name: env.get(name) for name in temporary},
        "python_path": deferred,
        "private": None if command.is_servers_python else str(private),
    }
    script = private / "ipython" / "profile_default" / "startup" / "enter_session.py"
    script.parent.mkdir(parents=True)
    script.write_text(_call("enter_before_first_cell", session), "utf-8")
    return Startup(folder, {**env, **temporary}, _call("enter_session", session))


def _call(function: str, arguments: Mapping[str, object]) -> str:
    """One expression, which leaves nothing in the user's namespace."""
    code = f"{_source()}\n{function}(**{arguments!a})"
    return f"exec({code!r}, {{}})"


@functools.cache
def _source() -> str:
    return (files(inkernel) / "startup.py").read_text("utf-8")
