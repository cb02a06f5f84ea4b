"""Builds the code that installs the `inkernel` package in a Python kernel."""

import base64
import functools
import json
import zlib
from importlib.resources import files

from .. import inkernel
from ..inkernel.protocol import CopyArguments, InstallOptions
from .session_files import GIT_FILE, LIBRARY_FILES, LOAN_FILE

# These reach a kernel by other ways, and no module of the package imports them.
_STANDALONE_FILES = (*LIBRARY_FILES, GIT_FILE, LOAN_FILE, "startup.py")

# Runs in the kernel, with `packed_sources` and `options` as globals. It imports the package from
# that text, since the kernel may be on another machine.
_LOADER = """
import base64, importlib.machinery, json, sys, zlib, ipykernel

if ipykernel.version_info < (6, 9):
    raise RuntimeError(f"it has ipykernel {ipykernel.__version__}, and 6.9 or later is needed")

sources = json.loads(zlib.decompress(base64.b64decode(packed_sources)))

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
"""
_IMPORT = """
from _exec_agent import install
sys.meta_path.remove(finder)
"""
_INSTALL = """
import _exec_agent
_exec_agent.runner = _exec_agent.install.install(options)
"""
# For a person's own kernel, which must be left as it was.
_COPY = """
try:
    from _exec_agent import copying
    copying.send_variables(sys.modules["IPython"].get_ipython(), options)
finally:
    sys.meta_path.remove(finder)
    for name in sources:
        sys.modules.pop(name, None)
"""


def _sources() -> dict[str, str]:
    """The text of each module, by the name that it has in the kernel."""
    sources = {}
    for file in files(inkernel).iterdir():
        if file.name.endswith(".py") and file.name not in _STANDALONE_FILES:
            module = f"_exec_agent.{file.name.removesuffix('.py')}".removesuffix(".__init__")
            sources[module] = file.read_text("utf-8")
    sources["_exec_agent.cloudpickle"] = (files("cloudpickle") / "cloudpickle.py").read_text(
        "utf-8"
    )
    return sources


@functools.cache
def _packed_sources() -> bytes:
    """Compressed, because IPython tokenizes a request's code twice, and slowly."""
    return base64.b64encode(zlib.compress(json.dumps(_sources()).encode()))


def load_code() -> str:
    """Code that imports the package, and changes nothing else."""
    return f"exec({_LOADER + _IMPORT!r}, { {'packed_sources': _packed_sources()}!r})"


def install_code(options: InstallOptions, *, is_loaded: bool = False) -> str:
    """Code that leaves nothing in the user's namespace. A fork of the template `is_loaded`."""
    install = f"exec({_INSTALL!r}, { {'options': options}!r})"
    return install if is_loaded else f"{load_code()}; {install}"


def copy_code(arguments: CopyArguments) -> str:
    """One expression, which sends variables from a person's kernel, and binds no name."""
    loader_globals = {"packed_sources": _packed_sources(), "options": arguments}
    return f"__import__('builtins').exec({_LOADER + _COPY!r}, {loader_globals!a})"


def preload_code(modules: list[str]) -> str:
    """Code that imports these modules in an instrumented kernel, and binds no name."""
    return f"__import__('sys').modules['_exec_agent.install'].preload({modules!r})"
