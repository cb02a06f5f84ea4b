"""Writes the files through which a local kernel's code reaches tools, git, hosts and packages."""

import contextlib
import functools
import importlib.util
import json
import marshal
import os
import shlex
import shutil
import sys
from importlib.resources import files
from pathlib import Path

from .. import inkernel
from ..sandbox.git_view import write_git_view
from ..sandbox.policy import Policy
from ..settings import Paths
from .project import Loan

LIBRARY_FILES = (
    "agent_tools.py",
    "sitecustomize.py",
    "exec_agent_packages.py",
    "exec_agent_sockets.py",
)
"""Files of `inkernel` that go on PYTHONPATH, so that the kernel's child processes have them too."""
GIT_FILE = "git_command.py"
LOAN_FILE = "ipykernel_launcher.py"
PACKAGES_FOLDER = "packages"
"""In a kernel's lent folder: the packages that its session was granted."""
HOSTS_FILE = "hosts"
"""In a kernel's lent folder: what it sees as /etc/hosts."""
_SOCKETS_BYTECODE = f"exec_agent_sockets.{sys.implementation.cache_tag}.pyc"
_CHECKED_BY_HASH = (0b11).to_bytes(4, "little")  # the flags of a .pyc file, from PEP 552
_NO_PIP = shlex.quote(
    "pip: the project's environment has none. Ask for a package with execution_request_access."
)


def install_library(env: dict[str, str], private_folder: Path, lent_folder: Path) -> dict[str, str]:
    """Returns `env` with the variables through which code finds the modules and commands."""
    library = private_folder / "lib"
    library.mkdir()
    for name in LIBRARY_FILES:
        _copy_to(library, name)
    (library / "__pycache__").mkdir()
    (library / "__pycache__" / _SOCKETS_BYTECODE).write_bytes(_sockets_bytecode())
    command = private_folder / "bin" / "tools"
    command.parent.mkdir()
    _write_command(command, library / "agent_tools.py")

    # Code names the packages by the private folder, which a checkpoint knows how to move.
    packages = private_folder / PACKAGES_FOLDER
    packages.symlink_to(lent_folder / PACKAGES_FOLDER)
    return {
        **env,
        "PATH": _prepend([command.parent, packages / "bin"], env.get("PATH")),
        "PYTHONPATH": _prepend([library], env.get("PYTHONPATH")),
        "EXEC_TOOLS_SOCKET": str(private_folder / "tools"),
    }


def install_git(private_folder: Path, paths: Paths, policy: Policy | None) -> None:
    library = private_folder / "lib"
    _write_command(private_folder / "bin" / "git", _copy_to(library, GIT_FILE))
    write_git_view(library, paths, policy)


def install_loan(private_folder: Path, loan: Loan) -> None:
    library = private_folder / "lib"
    _copy_to(library, LOAN_FILE)
    described = {"folders": list(map(str, loan.folders)), "modules": loan.modules}
    (library / "loan.json").write_text(json.dumps(described), "ascii")


def install_pip_refusal(private_folder: Path, environment: Path) -> None:
    """Without a pip of its own there, another Python's would answer."""
    for name in ("pip", "pip3"):
        if not (environment / "bin" / name).exists():
            (private_folder / "bin" / name).write_text(f"#!/bin/sh\necho {_NO_PIP} >&2\nexit 1\n")
            (private_folder / "bin" / name).chmod(0o700)


def copy_hosts_file(lent_folder: Path) -> Path | None:
    """None if the disk is full. Code must run all the same."""
    with contextlib.suppress(OSError):
        return Path(shutil.copyfile("/etc/hosts", lent_folder / HOSTS_FILE))
    return None


@functools.cache
def _sockets_bytecode() -> bytes:
    """Every kernel imports this module, and would spend a twentieth of a fork's start compiling."""
    source = (files(inkernel) / "exec_agent_sockets.py").read_bytes()
    header = importlib.util.MAGIC_NUMBER + _CHECKED_BY_HASH + importlib.util.source_hash(source)
    return header + marshal.dumps(compile(source, "exec_agent_sockets.py", "exec"))


def _copy_to(library: Path, name: str) -> Path:
    (library / name).write_bytes((files(inkernel) / name).read_bytes())
    return library / name


def _write_command(command: Path, module: Path) -> None:
    run_module = shlex.join([os.path.realpath(sys.executable), "-IS", str(module)])
    command.write_text(f'#!/bin/sh\nexec {run_module} "$@"\n', "utf-8")
    command.chmod(0o700)


def _prepend(folders: list[Path], search_path: str | None) -> str:
    return os.pathsep.join(filter(None, [*map(str, folders), search_path]))
