"""A virtual environment in the workspace, laid over the kernel's own, for `%pip install`."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import site
import sys
import tempfile
from pathlib import Path

_SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)


def use_overlay(folder: str) -> None:
    name = hashlib.sha256(f"{sys.prefix} {sys.version}".encode()).hexdigest()[:12]
    overlay = Path(folder, name)
    if not overlay.exists():
        _create(overlay)
    first = next((i for i, path in enumerate(sys.path) if path.endswith("-packages")), 0)
    sys.path.insert(first, str(overlay / _SITE))
    os.environ["PATH"] = os.pathsep.join([str(overlay / "bin"), os.environ.get("PATH", "")])
    os.environ["VIRTUAL_ENV"] = str(overlay)
    sys.executable = str(overlay / "bin" / "python")


def _create(overlay: Path) -> None:
    overlay.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=overlay.parent))
    python = os.path.realpath(sys.executable)
    (draft / _SITE).mkdir(parents=True)
    (draft / "bin").mkdir()
    (draft / "pyvenv.cfg").write_text(
        f"home = {os.path.dirname(python)}\ninclude-system-site-packages = false\n", "utf-8"
    )
    beneath = [
        *([site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)),
        *site.getsitepackages(),
    ]
    (draft / _SITE / "beneath.pth").write_text(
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
