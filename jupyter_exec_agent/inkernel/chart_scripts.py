"""Copies the scripts of Plotly, Bokeh and Panel to the workspace, where Lab finds them.

The server's environment may lack these packages, and Bokeh's scripts must be of the very version
that made the chart. The copies also outlive an upgrade.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import shutil
import sys
import tempfile

from . import patches
from .formats import CHART_SCRIPTS


def copy_on_import(folder: str) -> None:
    for package in CHART_SCRIPTS:
        patches.call_after_import(package, functools.partial(_copy, package, folder))


def _copy(package: str, folder: str) -> None:
    with contextlib.suppress(Exception):  # the import must work, also on a full disk
        module = sys.modules[package]
        target = os.path.join(folder, f"{package}-{module.__version__}")
        if os.path.isdir(target):
            return
        os.makedirs(folder, exist_ok=True)
        # It appears whole or not at all, as another session may import the package meanwhile.
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
            copies = os.path.join(scratch, "copies")
            os.mkdir(copies)
            source = glob.escape(module.__path__[0])
            for script in glob.glob(os.path.join(source, CHART_SCRIPTS[package])):
                shutil.copyfile(script, os.path.join(copies, os.path.basename(script)))
            os.rename(copies, target)
