"""Writes the files through which a local kernel's code reaches tools, hosts and packages."""

import contextlib
import os
import shlex
import shutil
import sys
from importlib.resources import files
from pathlib import Path

from .. import inkernel

LIBRARY_FILES = (
    "agent_tools.py",
    "sitecustomize.py",
    "exec_agent_packages.py",
    "exec_agent_sockets.py",
)
"""Files of `inkernel` that go on PYTHONPATH, so that the kernel's child processes have them too."""
PACKAGES_FOLDER = "packages"
"""In a kernel's lent folder: the packages that its session was granted."""
HOSTS_FILE = "hosts"
"""In a kernel's lent folder: what it sees as /etc/hosts."""


def install_library(env: dict[str, str], private_folder: Path, lent_folder: Path) -> dict[str, str]:
    """Returns `env` with the variables through which code finds the modules and commands."""
    library = private_folder / "lib"
    library.mkdir()
    for name in LIBRARY_FILES:
        (library / name).write_bytes((files(inkernel) / name).read_bytes())

    command = private_folder / "bin" / "tools"
    command.parent.mkdir()
    python = os.path.realpath(sys.executable)
    run_module = shlex.join([python, "-IS", str(library / "agent_tools.py")])
    command.write_text(f'#!/bin/sh\nexec {run_module} "$@"\n', "utf-8")
    command.chmod(0o700)

    # Code names the packages by the private folder, which a checkpoint knows how to move.
    packages = private_folder / PACKAGES_FOLDER
    packages.symlink_to(lent_folder / PACKAGES_FOLDER)
    return {
        **env,
        "PATH": _prepend([command.parent, packages / "bin"], env.get("PATH")),
        "PYTHONPATH": _prepend([library], env.get("PYTHONPATH")),
        "EXEC_TOOLS_SOCKET": str(private_folder / "tools"),
    }


def copy_hosts_file(lent_folder: Path) -> Path | None:
    """None if the disk is full. Code must run all the same."""
    with contextlib.suppress(OSError):
        return Path(shutil.copyfile("/etc/hosts", lent_folder / HOSTS_FILE))
    return None


def _prepend(folders: list[Path], search_path: str | None) -> str:
    return os.pathsep.join(filter(None, [*map(str, folders), search_path]))
