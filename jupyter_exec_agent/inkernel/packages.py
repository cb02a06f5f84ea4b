"""A virtual environment in the workspace, laid over the kernel's own, for `%pip install`."""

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

from IPython.core.getipython import get_ipython

_SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)
_BENEATH = "beneath.pth"


def use_overlay(folder: str) -> None:
    name = hashlib.sha256(f"{sys.prefix} {sys.version}".encode()).hexdigest()[:12]
    overlay, python = Path(folder, name), os.path.realpath(sys.executable)
    first = next((i for i, path in enumerate(sys.path) if path.endswith("-packages")), 0)
    packages, link = str(overlay / _SITE), str(overlay / "bin" / "python")
    sys.path.insert(first, packages)
    if os.name != "posix":  # an environment is laid out otherwise there
        os.environ["PIP_TARGET"] = packages
        return
    os.environ["PATH"] = os.pathsep.join([str(overlay / "bin"), os.environ.get("PATH", "")])
    os.environ["VIRTUAL_ENV"] = str(overlay)
    original, seen = sys.executable, {_BENEATH}

    def refresh() -> None:
        """Code may have removed the overlay, or installed a package that works by a .pth file."""
        with contextlib.suppress(OSError):
            if not os.path.lexists(link):
                _create(overlay, python)
            for file in sorted(set(os.listdir(packages)) - seen):
                seen.add(file)
                if file.endswith(".pth"):
                    site.addpackage(packages, file, None)
        if sys.executable in (original, link):
            sys.executable = link if os.path.exists(link) else original

    with contextlib.suppress(OSError, ValueError, IndexError):
        _repoint_scripts(overlay)
    refresh()
    shell: Any = get_ipython()
    shell.events.register("pre_execute", refresh)


def installed() -> dict[str, Any]:
    """Folders' names alone: reading each package's metadata would hold up the first run."""
    folders = []
    for place in sys.path:
        with contextlib.suppress(OSError):
            folders += [n for n in os.listdir(place) if n.endswith((".dist-info", ".egg-info"))]
    return {"folders": folders}


def _repoint_scripts(overlay: Path) -> None:
    """Scripts name their interpreter by its absolute path, which changes when the project moves."""
    pip = overlay / "bin" / "pip"
    old = shlex.split(pip.read_text("utf-8").splitlines()[1])[1]
    new = str(overlay / "bin" / "python")
    if old == new or not old.endswith("/bin/python"):
        return
    # pip goes last, so that a kernel that is killed meanwhile leaves the work to the next.
    for script in sorted((overlay / "bin").iterdir(), key=lambda path: path == pip):
        if script.is_symlink() or not script.is_file() or script.stat().st_size > 2**16:
            continue
        text = script.read_bytes()
        if script.name in ("pip", "pip3"):
            text = text.replace(os.fsencode(shlex.quote(old)), os.fsencode(shlex.quote(new)))
        elif text.startswith(b"#!"):
            text = text.replace(os.fsencode(old), os.fsencode(new))
        script.write_bytes(text)


def _create(overlay: Path, python: str) -> None:
    if overlay.exists() and not os.path.lexists(overlay / "bin" / "python"):
        shutil.rmtree(overlay)  # it is damaged: a new one appears whole
    overlay.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=overlay.parent))
    (draft / _SITE).mkdir(parents=True)
    (draft / "bin").mkdir()
    (draft / "pyvenv.cfg").write_text(
        f"home = {os.path.dirname(python)}\ninclude-system-site-packages = false\n", "utf-8"
    )
    beneath = [
        *([site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)),
        *site.getsitepackages(),
    ]
    (draft / _SITE / _BENEATH).write_text(
        "".join(f"import site; site.addsitedir({path!a})\n" for path in beneath)
    )
    for name in ("python", "python3"):
        (draft / "bin" / name).symlink_to(python)
    for name in ("pip", "pip3"):
        script = draft / "bin" / name
        script.write_text(
            f'#!/bin/sh\nexec {shlex.quote(str(overlay / "bin/python"))} -m pip "$@"\n', "utf-8"
        )
        script.chmod(0o755)
    try:
        draft.rename(overlay)
    except OSError:  # another kernel was first
        shutil.rmtree(draft)
