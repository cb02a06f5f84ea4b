"""Chooses the folder and the variables with which a local kernel's process starts.

They are not yet the session's. Python imports from its working directory and from PYTHONPATH, so
a `json.py` that code left in the workspace would run in place of a module that the kernel needs.
A Python kernel therefore starts elsewhere, and enters its session once it is set up.
"""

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
    enter_session_code: str = ""
    """Python that gives the running kernel its session's folder and variables."""


def prepare_startup(
    command: KernelCommand, env: Mapping[str, str], cwd: Path, workspace: Path, private_folder: Path
) -> Startup:
    """For a kernel that is to end up with `env` and `cwd`. It writes in `private_folder`."""
    overrides = dict(command.startup_variables)
    for path in command.home_links:
        link = private_folder / "home" / path.relative_to(Path.home())
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
        overrides["HOME"] = str(private_folder / "home")
    if command.language != "python":  # it runs no code of ours, so it keeps what it starts with
        return Startup(cwd, {**env, **overrides})

    python_path = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    deferred = [
        entry
        for entry in python_path
        if not os.path.isabs(entry) or Path(os.path.realpath(entry)) in (cwd, workspace)
    ]
    if deferred:
        kept = [entry for entry in python_path if entry not in deferred]
        overrides["PYTHONPATH"] = os.pathsep.join(kept)

    folder = command.dependencies.start_folder
    if folder:
        overrides["PYTHONSAFEPATH"] = "1"  # code may be able to write in that folder
    else:
        folder = private_folder / "start"
        folder.mkdir()

    arguments = {
        "cwd": str(cwd),
        "variables": {name: env.get(name) for name in overrides},
        "python_path": deferred,
        "private": None if command.is_servers_python else str(private_folder),
    }
    # After a restart from Jupyter, a person's cell may arrive before any code of ours.
    script = private_folder / "ipython" / "profile_default" / "startup" / "enter_session.py"
    script.parent.mkdir(parents=True)
    module = private_folder / "enter_session.py"
    module.write_bytes(_inkernel_source())
    script.write_text(_code_that_calls(module, "enter_before_first_cell", arguments), "utf-8")
    return Startup(
        folder, {**env, **overrides}, _code_that_calls(module, "enter_session", arguments)
    )


def _code_that_calls(module: Path, function: str, arguments: Mapping[str, object]) -> str:
    """A call that leaves nothing in the user's namespace. It is short, as IPython reads slowly."""
    source = f"__import__('pathlib').Path({str(module)!a}).read_bytes()"
    code = f"exec({source}); {function}(**{arguments!a})"
    return f"exec({code!r}, {{}})"


@functools.cache
def _inkernel_source() -> bytes:
    return (files(inkernel) / "startup.py").read_bytes()
