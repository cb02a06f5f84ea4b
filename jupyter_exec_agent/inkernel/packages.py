"""The overlay: a virtual environment in the workspace, which is where `%pip install` installs.

Its packages come before those of the kernel's own environment, which stay importable. Only a
local kernel has one, so this never runs on Windows.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shlex
import shutil
import site
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import patches
from .protocol import InstalledAnswer, PythonAnswer

_SITE_PACKAGES = "lib/python{}.{}/site-packages".format(*sys.version_info)
# It makes the kernel's own packages visible to the overlay's Python, and so to pip.
_BASE_PACKAGES_FILE = "beneath.pth"
# It keeps our `sitecustomize` in reach of a command such as `PYTHONPATH=src python`.
_LIBRARY_FILE = "session.pth"
_LIBRARY_LINE = (
    "import os, sys; socket = os.environ.get('EXEC_TOOLS_SOCKET'); "
    "library = socket and os.path.join(os.path.dirname(socket), 'lib'); "
    "library and library not in sys.path and sys.path.insert(0, library)\n"
)
_PIP_SCRIPTS = ("pip", "pip3")
_MAX_SCRIPT_BYTES = 2**16


def use_overlay(shell: Any, folder: str) -> None:
    """`folder` holds an overlay for each Python that kernels have used in this workspace."""
    name = hashlib.sha256(f"{sys.prefix} {sys.version}".encode()).hexdigest()[:12]
    overlay = Path(folder, name)
    site_packages = str(overlay / _SITE_PACKAGES)
    overlay_python = str(overlay / "bin" / "python")
    own_python = sys.executable
    real_python = os.path.realpath(own_python)
    seen = {_BASE_PACKAGES_FILE, _LIBRARY_FILE}

    def refresh() -> None:
        """Code may have removed the overlay, or installed a package that works by a .pth file."""
        with contextlib.suppress(OSError):
            if not os.path.lexists(overlay_python):
                create_overlay(overlay, real_python)
            files = set(os.listdir(site_packages))
            if _LIBRARY_FILE not in files:
                Path(site_packages, _LIBRARY_FILE).write_text(_LIBRARY_LINE)
            for file in sorted(files - seen):
                seen.add(file)
                if file.endswith(".pth"):
                    site.addpackage(site_packages, file, None)
        if sys.executable in (own_python, overlay_python):  # else the code has chosen another
            sys.executable = overlay_python if os.path.exists(overlay_python) else own_python

    package_folders = (index for index, path in enumerate(sys.path) if path.endswith("-packages"))
    sys.path.insert(next(package_folders, 0), site_packages)
    os.environ["PATH"] = os.pathsep.join([str(overlay / "bin"), os.environ.get("PATH", "")])
    os.environ["VIRTUAL_ENV"] = str(overlay)
    with contextlib.suppress(OSError, ValueError, IndexError):  # it is missing or damaged
        _update_scripts_after_move(overlay)
    refresh()
    patches.add_pre_execute_hook(shell, refresh)


def installed() -> InstalledAnswer:
    """Only the folders' names: reading each package's metadata would hold up the first run."""
    folders = []
    for entry in sys.path:
        with contextlib.suppress(OSError):
            names = os.listdir(entry)
            folders += [name for name in names if name.endswith((".dist-info", ".egg-info"))]
    return {"folders": folders}


def describe_python() -> PythonAnswer:
    """A virtual environment may hold a copy of its interpreter, which is useless without it."""
    name = "python{}.{}".format(*sys.version_info)
    base = os.path.join(sys.base_exec_prefix, "bin", name)
    return {
        "executable": os.path.realpath(base if os.path.exists(base) else sys.executable),
        "site_folders": [entry for entry in sys.path if entry.endswith("-packages")],
    }


def create_overlay(overlay: Path, python: str) -> None:
    """Builds it under a temporary name, so that kernels that start together see it whole."""
    if overlay.exists() and not os.path.lexists(overlay / "bin" / "python"):
        shutil.rmtree(overlay)  # it is damaged
    overlay.parent.mkdir(parents=True, exist_ok=True)
    temporary = Path(tempfile.mkdtemp(dir=overlay.parent))
    _write_empty_environment(temporary, python)
    _link_base_packages(temporary)
    _write_pip_scripts(temporary, overlay / "bin" / "python")
    try:
        temporary.rename(overlay)
    except OSError:  # another kernel was first
        shutil.rmtree(temporary)


def _write_empty_environment(folder: Path, python: str) -> None:
    # The standard `venv` would do this much, but it breaks two guarantees:
    # - A kernel starts in any workspace. `venv` refuses a path that has a colon in it.
    # - The link leads straight to the real interpreter, which every sandbox can read. `venv` links
    #   to the path by which Python was started, which may be a link in a folder that is hidden.
    (folder / _SITE_PACKAGES).mkdir(parents=True)
    (folder / "bin").mkdir()
    configuration = f"home = {os.path.dirname(python)}\ninclude-system-site-packages = false\n"
    (folder / "pyvenv.cfg").write_text(configuration, "utf-8")
    for name in ("python", "python3"):
        (folder / "bin" / name).symlink_to(python)


def _link_base_packages(folder: Path) -> None:
    """`include-system-site-packages` would skip a kernel's own virtual environment."""
    paths = site.getsitepackages()
    if site.ENABLE_USER_SITE:
        paths = [site.getusersitepackages(), *paths]
    lines = (f"import site; site.addsitedir({path!a})\n" for path in paths)
    (folder / _SITE_PACKAGES / _BASE_PACKAGES_FILE).write_text("".join(lines))


def _write_pip_scripts(folder: Path, python: Path) -> None:
    """They run the kernel's own pip. Installing another would add seconds to a kernel's start."""
    for name in _PIP_SCRIPTS:
        script = folder / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} -m pip "$@"\n', "utf-8")
        script.chmod(0o755)


def _update_scripts_after_move(overlay: Path) -> None:
    """Scripts name their interpreter by its absolute path, which changes when the project moves."""
    pip = overlay / "bin" / "pip"
    exec_line = pip.read_text("utf-8").splitlines()[1]
    old = shlex.split(exec_line)[1]
    new = str(overlay / "bin" / "python")
    if old == new or not old.endswith("/bin/python"):
        return
    # pip goes last, so that a kernel that is killed meanwhile leaves the work to the next.
    for script in sorted((overlay / "bin").iterdir(), key=lambda path: path == pip):
        if script.is_symlink() or not script.is_file() or script.stat().st_size > _MAX_SCRIPT_BYTES:
            continue
        text = script.read_bytes()
        if script.name in _PIP_SCRIPTS:
            text = text.replace(os.fsencode(shlex.quote(old)), os.fsencode(shlex.quote(new)))
        elif text.startswith(b"#!"):
            text = text.replace(os.fsencode(old), os.fsencode(new))
        script.write_bytes(text)
