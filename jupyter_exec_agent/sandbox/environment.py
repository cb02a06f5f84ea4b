"""What code sees of the server's environment and command line."""

import contextlib
import fnmatch
import functools
import importlib.util
import os
import re
import site
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..workspace.workspace import SUPPORT
from .installation import matching

_PASSED = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH"),
    *("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "R_HOME", "R_LIBS*"),
    *("CUDA_HOME", "*_VISIBLE_DEVICES", "*_NUM_THREADS", "OPENBLAS_CORETYPE"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("GDAL_DATA", "PROJ_DATA"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "USERPROFILE", "TEMP", "TMP")
    * (os.name == "nt"),
)
# Jupyter's own credentials, and a variable that makes a confined kernel think itself an orphan.
_NEVER = ("JUPYTER*TOKEN*", "JPY_API_TOKEN", "JPY_COOKIE_SECRET", "JPY_PARENT_PID")
_SECRET_OPTION = re.compile(
    rb"(--[\w.-]*(?:token|password|secret|key|mcp_servers)[=\0])([^\0]+)", re.IGNORECASE
)


def is_passed(name: str, pass_env: Sequence[str]) -> bool:
    return _matches(name, [*_PASSED, *pass_env]) and not is_never_passed(name)


def is_never_passed(name: str) -> bool:
    return _matches(name, _NEVER)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def search_path(server: Mapping[str, str]) -> str:
    return os.pathsep.join([os.path.dirname(sys.executable), server.get("PATH", os.defpath)])


def environment(
    pass_env: Sequence[str], workspace: Path, server: Mapping[str, str]
) -> dict[str, str]:
    env = {name: value for name, value in server.items() if is_passed(name, pass_env)}
    home = workspace / SUPPORT / "home"
    if "HOME" not in env or "HOME" not in pass_env:  # a wildcard does not ask for the real one
        env["HOME"] = str(home)
    env["PATH"] = search_path(server)
    env.setdefault("LANG", "C.UTF-8")
    # A set of strings then has the same order in a replay as it had in the session.
    env.setdefault("PYTHONHASHSEED", "0")
    env.update(PYTHONUSERBASE=site.getuserbase(), PYTHONUNBUFFERED="1", PYTHONUTF8="1")
    return env


def bytecode_variables(environments: Sequence[Path], home: Path) -> dict[str, str]:
    """A read-only environment without bytecode, as uv leaves it, would compile at every start."""
    pattern = "lib/python*/site-packages/ipykernel"
    packages = (
        package for prefix in reversed(environments) for package in matching(prefix, pattern)
    )
    package = next(packages, None) or _servers_ipykernel()
    # Nothing imports this module, so only an installer would have compiled it.
    if matching(package, "gui/__pycache__/gtkembed.*.pyc"):
        return {}
    return {"PYTHONPYCACHEPREFIX": str(home / ".cache" / "bytecode")}


def launcher_environment(writable: Sequence[Path], server: Mapping[str, str]) -> dict[str, str]:
    """The launcher starts unconfined, so it must load no library that code could have written."""
    folders = [
        folder
        for folder in server.get("LD_LIBRARY_PATH", "").split(os.pathsep)
        if os.path.isabs(folder)  # an empty or relative entry starts at the working directory
        and not any(Path(os.path.realpath(folder)).is_relative_to(path) for path in writable)
    ]
    return {"LD_LIBRARY_PATH": os.pathsep.join(folders)} if folders else {}


@functools.cache
def _servers_ipykernel() -> Path:
    spec = importlib.util.find_spec("ipykernel")
    return Path(spec.origin or "" if spec else "").parent


def conceal_command_line() -> None:
    """Blank the secrets in this process's command line, which Landlock leaves readable."""
    with contextlib.suppress(OSError, ValueError, IndexError):
        shown = Path("/proc/self/cmdline").read_bytes()
        blanked = _SECRET_OPTION.sub(lambda found: found[1] + b"*" * len(found[2]), shown)
        # Field 48 of stat(5) is where the arguments lie. Python works on copies of them.
        start, end = map(
            int, Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[45:47]
        )
        if blanked != shown and len(blanked) == end - start:
            with open("/proc/self/mem", "r+b", buffering=0) as memory:
                memory.seek(start)
                memory.write(blanked)
