"""The environment variables that a kernel gets, and which of the server's are among them."""

import fnmatch
import functools
import importlib.util
import os
import site
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..workspace.layout import SUPPORT
from .filesystem import glob_in, is_inside, real_path

_ALWAYS_PASSED = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH"),
    *("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "R_HOME", "R_LIBS*"),
    *("CUDA_HOME", "*_VISIBLE_DEVICES", "*_NUM_THREADS", "OPENBLAS_CORETYPE"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("GDAL_DATA", "PROJ_DATA"),
)
# Jupyter's own credentials, and a variable that makes a confined kernel think that it is an orphan.
_NEVER_PASSED = ("JUPYTER*TOKEN*", "JPY_API_TOKEN", "JPY_COOKIE_SECRET", "JPY_PARENT_PID")


def is_passed(name: str, pass_env: Sequence[str]) -> bool:
    """Whether kernels get the server's variable of this name."""
    return _matches(name, (*_ALWAYS_PASSED, *pass_env)) and not is_never_passed(name)


def is_never_passed(name: str) -> bool:
    """Whether a variable is withheld even if `pass_env` names it."""
    return _matches(name, _NEVER_PASSED)


@functools.lru_cache(maxsize=1024)
def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def search_path(server_env: Mapping[str, str]) -> str:
    """A kernel's PATH: the server's, after the folder of the server's Python."""
    return os.pathsep.join([os.path.dirname(sys.executable), server_env.get("PATH", os.defpath)])


def kernel_environment(
    pass_env: Sequence[str], workspace: Path, server_env: Mapping[str, str]
) -> dict[str, str]:
    env = {name: value for name, value in server_env.items() if is_passed(name, pass_env)}
    # Only HOME by name passes the real home folder. A wildcard that matches it does not.
    if "HOME" not in env or "HOME" not in pass_env:
        env["HOME"] = str(workspace / SUPPORT / "home")
    env["PATH"] = search_path(server_env)
    env.setdefault("LANG", "C.UTF-8")
    # A set of strings then has the same order in a replay as it had in the session.
    env.setdefault("PYTHONHASHSEED", "0")
    env.update(PYTHONUSERBASE=site.getuserbase(), PYTHONUNBUFFERED="1", PYTHONUTF8="1")
    return env


def bytecode_variables(environments: Sequence[Path], home: Path) -> dict[str, str]:
    """Cache bytecode under `home`, if the kernel's environment was installed without any.

    uv does that. The environment is read-only, so Python would compile it again at every start.
    """
    # Nothing imports this module, so only an installer would have compiled it.
    if glob_in(_find_ipykernel(environments), "gui/__pycache__/gtkembed.*.pyc"):
        return {}
    return {"PYTHONPYCACHEPREFIX": str(home / ".cache" / "bytecode")}


def _find_ipykernel(environments: Sequence[Path]) -> Path:
    """The package in the last environment that has it, or else the server's."""
    for environment in reversed(environments):
        if packages := glob_in(environment, "lib/python*/site-packages/ipykernel"):
            return packages[0]
    return _server_ipykernel()


@functools.cache
def _server_ipykernel() -> Path:
    spec = importlib.util.find_spec("ipykernel")
    return Path(spec.origin).parent if spec and spec.origin else Path()


def launcher_environment(writable: Sequence[Path], server_env: Mapping[str, str]) -> dict[str, str]:
    """The launcher starts unconfined, so it must load no library that code could have written."""
    folders = [
        folder
        for folder in server_env.get("LD_LIBRARY_PATH", "").split(os.pathsep)
        if os.path.isabs(folder)  # an empty or relative entry starts at the working directory
        and not is_inside(real_path(folder), writable)
    ]
    return {"LD_LIBRARY_PATH": os.pathsep.join(folders)} if folders else {}
