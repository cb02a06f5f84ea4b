"""Moves a local Python kernel from the folder where it started to its session's folder.

`python -m` imports from the working directory before the standard library, so a `types.py` in
the workspace would stop every kernel. A kernel therefore starts in an empty folder, and runs this
file once it has imported what it needs. The file stands alone: any Python kernel can run it.
"""

from __future__ import annotations

import os
import sys
import sysconfig
from typing import Any

_ENTERED = "_exec_agent_entered_session"


def enter_session(
    cwd: str, variables: dict[str, str | None], python_path: list[str], private: str | None
) -> None:
    """Gives the kernel its session's folder and variables. Only the first call does anything.

    `variables` are those that had other values during the start. None unsets one.
    `python_path` holds the entries of PYTHONPATH that were left out during the start.
    `private` is the kernel's own folder, if the kernel is not the server's Python started directly.
    """
    if hasattr(sys, _ENTERED):
        return
    if private:
        _complete_search_paths(private)
    os.chdir(cwd)
    setattr(sys, _ENTERED, True)
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "PWD" in os.environ:
        os.environ["PWD"] = cwd
    safe_path_was_temporary = "PYTHONSAFEPATH" in variables and variables["PYTHONSAFEPATH"] is None
    if safe_path_was_temporary and "" not in sys.path:
        # Where IPython puts the working directory: after the standard library.
        packages = (index for index, path in enumerate(sys.path) if path.endswith("-packages"))
        sys.path.insert(next(packages, 0), "")
    sys.path[:0] = [os.path.abspath(entry) for entry in python_path]
    if shell := _ipython_shell():
        history = shell.user_ns["_dh"]  # the folders that `%cd` returns to
        history[:] = [type(history[0])(cwd)]


def enter_before_first_cell(**arguments: Any) -> None:
    """After a restart from Jupyter, a person's cell can arrive before the server's own call."""

    def enter(info: object) -> None:
        enter_session(**arguments)

    _ipython_shell().events.register("pre_run_cell", enter)


def _complete_search_paths(private: str) -> None:
    """Puts our `tools` and this Python's programs on the paths, which a wrapper may have reset."""
    own = [f"{private}/bin", f"{private}/packages/bin"]
    own += [sysconfig.get_path("scripts"), os.path.join(sys.prefix, "bin")]
    # The environment that `%pip install` fills stays ahead of them.
    overlay = [os.path.dirname(sys.executable)] if "VIRTUAL_ENV" in os.environ else []
    folders = [*overlay, *own, *os.environ.get("PATH", os.defpath).split(os.pathsep)]
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys(folders))
    library = f"{private}/lib"
    if library not in sys.path:
        sys.path.insert(0, library)
        others = os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [library, others]))


def _ipython_shell() -> Any:
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None
