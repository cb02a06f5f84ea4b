"""Makes folders of files, and describes them so that two can be compared byte for byte."""

import os
import stat
from pathlib import Path


def write_tree(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def describe_tree(folder):
    """Each entry's kind and mode, and its content or target."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            mode = path.lstat().st_mode
            content = path.read_bytes() if stat.S_ISREG(mode) else None
            target = os.readlink(path) if stat.S_ISLNK(mode) else None
            found[str(path.relative_to(folder))] = (mode, content, target)
    return found


def listed(changes):
    return {change["path"]: change["kind"] for change in changes}


def outcomes(restore):
    return {file["path"]: file["outcome"] for file in restore["files"]}
