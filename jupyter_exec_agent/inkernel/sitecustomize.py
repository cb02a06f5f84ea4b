"""Runs as every Python of a local session starts, and gives it what the person has granted.

It stands alone, in a folder on PYTHONPATH. It comes before any other `sitecustomize`, and so
runs that one too.
"""

import os
import sys
from importlib.machinery import PathFinder

import exec_agent_packages
import exec_agent_sockets


def _run_next() -> None:
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)


exec_agent_sockets.install()
exec_agent_packages.refresh()
_run_next()
