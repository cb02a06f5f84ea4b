"""A scratch copy of a workspace, set in a likeness of its project. It blocks."""

import os
import re
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from ...errors import StorageUnavailable
from ...settings import Paths
from ...workspace.workspace import SUPPORT, is_private_entry
from .original_paths import OriginalPaths


def build(
    folder: Path, original: OriginalPaths, relative: Path, secrets: Sequence[Path]
) -> tuple[Paths, list[Path]]:
    """The places of a replay in the empty `folder`, and the project's files that it may read."""
    root = folder / "project"
    paths = Paths(root, root / relative, folder / "notebooks", folder / "state")
    try:
        for place in (paths.workspace, paths.notebooks, paths.state):
            place.mkdir(parents=True)
        if original.workspace:
            is_project = original.workspace == original.project or not relative.parts
            _copy(original.workspace, paths.workspace, [*secrets, folder], is_project)
        readable = _link(original.project, root, relative) if original.project else []
    except OSError as error:
        raise StorageUnavailable(
            f"The workspace could not be copied to {folder}: {error}.",
            "Set TMPDIR to a folder with room for it, or give a smaller one with --workspace.",
        ) from error
    return paths, readable


def _link(project: Path, likeness: Path, workspace: Path) -> list[Path]:
    """Link to all that is around the workspace, so that a path such as ../data.csv works."""
    readable = []
    for depth, step in enumerate(workspace.parts):
        for entry in project.iterdir() if project.is_dir() else ():
            if entry.name != step and not (depth == 0 and is_private_entry(entry.name)):
                (likeness / entry.name).symlink_to(entry)
                # As in a session, a link in the project does not open what it points to.
                readable += [] if entry.is_symlink() else [entry]
        project, likeness = project / step, likeness / step
    return readable


def _copy(source: Path, target: Path, left_out: Sequence[Path], is_project: bool) -> None:
    """Code may be writing there now, so no symlink is ever followed."""
    for name, folders, files, descriptor in os.fwalk(source):
        here = Path(name)
        for entry in [*folders, *files]:
            copy = target / (here / entry).relative_to(source)
            if here / entry in left_out or (
                is_project and here == source and is_private_entry(entry)
            ):
                folders[:] = [other for other in folders if other != entry]
                continue
            try:
                _copy_entry(entry, descriptor, copy, source, target)
            except (FileNotFoundError, PermissionError):  # gone, or closed to the session too
                continue
    for script in target.glob(f"{SUPPORT}/packages/*/bin/*"):  # they name their interpreter
        if script.resolve() == script and script.is_file() and script.stat().st_size < 2**16:
            text = script.read_bytes()
            if text.startswith(b"#!"):
                script.chmod(0o755)
                script.write_bytes(text.replace(os.fsencode(source), os.fsencode(target)))


def _copy_entry(name: str, folder: int, copy: Path, source: Path, target: Path) -> None:
    found = os.lstat(name, dir_fd=folder)
    if stat.S_ISDIR(found.st_mode):
        copy.mkdir()
    elif stat.S_ISLNK(found.st_mode):
        link = Path(os.readlink(name, dir_fd=folder))
        copy.symlink_to(target / link.relative_to(source) if link.is_relative_to(source) else link)
    elif stat.S_ISREG(found.st_mode):
        opened = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        with os.fdopen(opened, "rb") as old, copy.open("xb") as new:
            shutil.copyfileobj(old, new, 2**20)
        copy.chmod(found.st_mode & 0o777)
        os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns))


def repoint(text: str, folders: dict[str, str]) -> str:
    """The text with each of these absolute folders named as its counterpart."""
    known = sorted((folder for folder in folders if len(folder) > 1), key=len, reverse=True)
    pattern = rf"(?<![\w./-])(?:{'|'.join(map(re.escape, known))})(?![\w-]|\.\w)"
    return re.sub(pattern, lambda found: folders[found[0]], text) if known else text
