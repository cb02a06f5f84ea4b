"""Starts a kernel in an environment that has no ipykernel, with one that is lent to it.

It stands alone, in a folder on PYTHONPATH, beside `loan.json`. The environment's own packages come
first, and the kernel's child processes get none of those that are lent.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class LoanFinder:
    """The last finder of modules, and of their packages' metadata."""

    def __init__(self, folders: list[str], modules: list[str] | None) -> None:
        self._folders = folders
        self._modules = modules

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is None and self._is_lent(name):
            return PathFinder.find_spec(name, self._folders)
        return None

    def find_distributions(self, context: Any) -> Iterable[Any]:
        """Only by name, so that a list of what is installed stays true."""
        if not context.name or not self._is_lent(context.name.replace("-", "_")):
            return []
        return PathFinder.find_distributions(type(context)(name=context.name, path=self._folders))

    def _is_lent(self, name: str) -> bool:
        return self._modules is None or name in self._modules


if __name__ == "__main__":
    with open(os.path.join(os.path.dirname(__file__), "loan.json"), encoding="ascii") as file:
        sys.meta_path.append(LoanFinder(**json.load(file)))
    if sys.path[0] in ("", os.getcwd()):  # IPython puts the working folder in its own place
        del sys.path[0]

    from ipykernel.kernelapp import launch_new_instance

    launch_new_instance()
