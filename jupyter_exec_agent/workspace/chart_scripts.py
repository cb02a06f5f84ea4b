"""Finds the script that draws a package's charts: a kernel's copy, or else the server's."""

import importlib.metadata
import re
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from ..errors import NotFound
from ..inkernel.formats import CHART_SCRIPTS
from .folder import Folder
from .layout import CHART_SCRIPT_DIR


def open_chart_script(workspace: Folder, name: str, version: str | None) -> BinaryIO:
    """`name` is such as `bokeh-gl.min.js`. Without a version, the newest. It blocks."""
    package = re.split("[-.]", name)[0]
    copies = {
        PurePosixPath(path).parent.name.removeprefix(f"{package}-"): path
        for path, _ in workspace.walk(CHART_SCRIPT_DIR)
        if PurePosixPath(path).match(f"{package}-*/{name}")
    }
    if copy := copies.get(version or max(copies, key=_numbers, default="")):
        return workspace.open(copy)
    if installed := _installed_script(package, name, version):
        return installed.open("rb")
    raise NotFound(
        f"No session has imported {package} {version or ''}".strip() + f", which has {name}.",
        "Import it in a local session.",
    )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", version)]


def _installed_script(package: str, name: str, version: str | None) -> Path | None:
    for installed in importlib.metadata.distributions(name=package):
        if package in CHART_SCRIPTS and version in (None, installed.version):
            scripts = Path(str(installed.locate_file(package))).glob(CHART_SCRIPTS[package])
            return next((script for script in scripts if script.name == name), None)
    return None
