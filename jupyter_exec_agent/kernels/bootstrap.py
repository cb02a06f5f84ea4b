"""The code that carries the `inkernel` package into a Python kernel."""

import functools
from importlib.resources import files
from typing import Any

from .. import inkernel

_LOADER = """
import importlib.machinery, sys, ipykernel

if ipykernel.version_info < (6, 9):
    raise RuntimeError(f"it has ipykernel {ipykernel.__version__}, and 6.9 or later is needed")

class Finder:
    def find_spec(self, name, path=None, target=None):
        if name in sources:
            return importlib.machinery.ModuleSpec(name, self, is_package="." not in name)
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        name = module.__name__
        exec(compile(sources[name], f"<exec_agent {name}>", "exec"), module.__dict__)

sys.meta_path.insert(0, finder := Finder())
from _exec_agent import install
sys.meta_path.remove(finder)
sys.modules["_exec_agent"].runner = install.install(options)
"""


@functools.cache
def _sources() -> dict[str, str]:
    return {
        f"_exec_agent.{file.name[:-3]}".removesuffix(".__init__"): file.read_text("utf-8")
        for file in files(inkernel).iterdir()
        if file.name.endswith(".py")
    }


def install_code(options: dict[str, Any]) -> str:
    """One expression, which leaves nothing in the user's namespace."""
    return f"exec({_LOADER!r}, {dict(sources=_sources(), options=options)!r})"  # noqa: C408


def preload_code(modules: list[str]) -> str:
    return f"__import__('sys').modules['_exec_agent.install'].preload({modules!r})"
