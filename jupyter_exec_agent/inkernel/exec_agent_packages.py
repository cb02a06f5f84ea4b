"""Puts the packages that a person has granted on Python's path. It stands alone.

The server links each installation into a folder that code can only read, and lists them there.
"""

import os
import site
import sys

_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "packages")
_SITE_PACKAGES = "lib/python{}.{}/site-packages".format(*sys.version_info)


def refresh() -> None:
    """Add those that are new. They go before the environment's own, and the last listed first."""
    try:
        with open(os.path.join(_FOLDER, "list"), encoding="ascii") as file:
            names = file.read().split()
    except OSError:
        return
    for name in names:
        folder = os.path.join(_FOLDER, name, _SITE_PACKAGES)
        if folder not in sys.path and os.path.isdir(folder):
            others = (index for index, path in enumerate(sys.path) if path.endswith("-packages"))
            sys.path.insert(next(others, len(sys.path)), folder)
            site.addsitedir(folder)  # for its .pth files
