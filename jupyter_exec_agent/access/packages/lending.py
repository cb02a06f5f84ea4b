"""Gives a running kernel its session's packages, as hard links in a folder that it can read.

`inkernel/exec_agent_packages.py` is the other half.
"""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...kernels.runtime_files import remove_folder
from ...sandbox.filesystem import list_folder

_LIST = "list"
_SCRIPTS = "bin"


def lend(installations: Sequence[Path], folder: Path) -> None:
    """Make `folder` hold exactly these. A later one goes before an earlier one. It blocks."""
    names = [installation.name for installation in installations]
    for entry in list_folder(folder):
        if entry.name not in (*names, _LIST, _SCRIPTS):
            remove_folder(entry)
    if not (installations or folder.exists()):
        return
    (folder / _SCRIPTS).mkdir(parents=True, exist_ok=True)
    for installation in installations:
        if not (folder / installation.name).exists():
            draft = folder / "draft"
            shutil.copytree(installation, draft, symlinks=True, copy_function=os.link)
            draft.rename(folder / installation.name)
    _link_scripts(names, folder)
    (folder / "new-list").write_text("\n".join(names))
    (folder / "new-list").replace(folder / _LIST)


def _link_scripts(names: Sequence[str], folder: Path) -> None:
    wanted = {
        script.name: Path("..", name, _SCRIPTS, script.name)
        for name in names
        for script in list_folder(folder / name / _SCRIPTS)
    }
    for link in list_folder(folder / _SCRIPTS):
        if wanted.get(link.name) == link.readlink():
            del wanted[link.name]
        else:
            link.unlink()
    for name, target in wanted.items():
        (folder / _SCRIPTS / name).symlink_to(target)
