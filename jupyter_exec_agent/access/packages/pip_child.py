"""Runs pip in the installer's sandbox: `python -I pip_child.py FOLDER ARGUMENT…`.

It is copied there, and runs in the kernel's version of Python. FOLDER has pip itself, and the
metadata of the packages that the kernel has already.
"""

from __future__ import annotations

import runpy
import sys
from typing import Any

REFUSAL = "it would have to be built from source"


def _refuse_programs(event: str, arguments: tuple[Any, ...]) -> None:
    """`--only-binary` does not cover a dependency that a wheel names by its URL.

    pip builds in a child process, so without one no package's code runs while there is a network.
    """
    if event == "subprocess.Popen":
        raise PermissionError(REFUSAL)


if __name__ == "__main__":
    sys.path.append(sys.argv.pop(1))
    sys.addaudithook(_refuse_programs)
    runpy.run_module("pip", run_name="__main__", alter_sys=True)
