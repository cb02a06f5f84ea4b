"""Builds the scratch project that a replay runs in, and translates paths to and from it.

The scratch project holds a copy of the workspace, and symlinks to the rest of the real project.
Building it blocks.
"""

import contextlib
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from ...errors import ExecAgentError, StorageUnavailable
from ...file_history.text_edits import MAX_EDITED_BYTES
from ...record.records import EditRecord
from ...sandbox.project_environment import environments_in
from ...sandbox.tool_settings import CHECKER_SETTINGS, GIT_SETTINGS
from ...settings import Paths
from ...workspace.folder import Folder
from ...workspace.layout import SUPPORT, is_private_entry
from .original_paths import OriginalPaths

_COPY_BLOCK_BYTES = 2**20
_MAX_SCRIPT_BYTES = 2**16


def build(
    folder: Path, original: OriginalPaths, relative: Path, secrets: Sequence[Path]
) -> tuple[Paths, list[Path]]:
    """Build a scratch project in the empty `folder`, with its workspace at `relative`.

    Returns its paths, and the entries of the real project that the replay may read.
    """
    root = folder / "project"
    paths = Paths(root, root / relative, folder / "notebooks", folder / "state")
    try:
        for path in (paths.workspace, paths.notebooks, paths.state):
            path.mkdir(parents=True)
        if original.workspace:
            is_project = original.workspace == original.project or not relative.parts
            _copy_workspace(original.workspace, paths.workspace, [*secrets, folder], is_project)
            _fix_script_paths(original.workspace, paths.workspace)
        readable = _link_project(original.project, root, relative) if original.project else []
    except OSError as error:
        raise StorageUnavailable(
            f"The workspace could not be copied to {folder}: {error}.",
            "Set TMPDIR to a folder with room for it, or give a smaller one with --workspace.",
        ) from error
    return paths, readable


def add_environment(project: Path, scratch_project: Path) -> None:
    """For a project session: the dot entries that it could read."""
    for folder in environments_in(project):
        link = scratch_project / folder.relative_to(project)
        if not os.path.lexists(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(folder)
    for name in GIT_SETTINGS | CHECKER_SETTINGS:
        if (project / name).is_file() and not (project / name).is_symlink():
            shutil.copyfile(project / name, scratch_project / name)


class LinkedFolder(Folder):
    """The scratch project as a place to start in. Its folders are symlinks to the real ones."""

    def resolve(self, path: str) -> Path:
        folder = Path(os.path.normpath(self.root / path))
        return folder if folder.is_relative_to(self.root) else super().resolve(path)


def repeat_edit(workspace: Folder, edit: EditRecord) -> bool:
    """False if the file is not as it was before the edit."""
    with contextlib.suppress(ExecAgentError):
        with workspace.open(edit.path) as file:
            content = file.read(MAX_EDITED_BYTES)
        if hashlib.sha256(content).hexdigest() == edit.sha256:
            with workspace.replace(edit.path) as file:
                file.write(content.replace(edit.old.encode(), edit.new.encode()))
            return True
    return False


def repoint(text: str, replacements: dict[str, str]) -> str:
    """Replace each of these absolute folder paths in the text, where it stands as a whole path."""
    folders = [folder for folder in replacements if len(folder) > 1]  # neither "" nor "/"
    if not folders:
        return text
    longest_first = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    pattern = rf"(?<![\w./-])(?:{longest_first})(?![\w-]|\.\w)"
    return re.sub(pattern, lambda match: replacements[match[0]], text)


def _link_project(project: Path, scratch_project: Path, workspace: Path) -> list[Path]:
    """Symlink everything around the workspace, so that a path such as ../data.csv works."""
    readable = []
    source = project
    target = scratch_project
    for next_folder in workspace.parts:
        entries = source.iterdir() if source.is_dir() else ()
        for entry in entries:
            is_private = source == project and is_private_entry(entry.name)
            if entry.name == next_folder or is_private:
                continue
            (target / entry.name).symlink_to(entry)
            # As in a session, a symlink in the project gives no access to what it points to.
            if not entry.is_symlink():
                readable.append(entry)
        source /= next_folder
        target /= next_folder
    return readable


def _copy_workspace(source: Path, target: Path, excluded: Sequence[Path], is_project: bool) -> None:
    """Code may be changing the workspace meanwhile, so no symlink is ever followed."""
    for parent, folders, files, parent_fd in os.fwalk(source):
        for name in [*folders, *files]:
            path = Path(parent, name)
            is_private = is_project and path.parent == source and is_private_entry(name)
            if path in excluded or is_private:
                if name in folders:
                    folders.remove(name)  # so that the walk does not enter it
                continue
            try:
                _copy_entry(name, parent_fd, target / path.relative_to(source), source, target)
            except (FileNotFoundError, PermissionError):
                continue  # it is gone, or the session could not read it either


def _copy_entry(name: str, parent_fd: int, copy: Path, source: Path, target: Path) -> None:
    status = os.lstat(name, dir_fd=parent_fd)
    if stat.S_ISDIR(status.st_mode):
        copy.mkdir()
    elif stat.S_ISLNK(status.st_mode):
        link = Path(os.readlink(name, dir_fd=parent_fd))
        copy.symlink_to(target / link.relative_to(source) if link.is_relative_to(source) else link)
    elif stat.S_ISREG(status.st_mode):
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent_fd)
        with os.fdopen(descriptor, "rb") as old, copy.open("xb") as new:
            shutil.copyfileobj(old, new, _COPY_BLOCK_BYTES)
        copy.chmod(status.st_mode & 0o777)
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


def _fix_script_paths(source: Path, target: Path) -> None:
    """The scripts of installed packages name their interpreter by its absolute path."""
    for script in target.glob(f"{SUPPORT}/packages/*/bin/*"):
        is_regular_file = script.resolve() == script and script.is_file()
        if is_regular_file and script.stat().st_size < _MAX_SCRIPT_BYTES:
            text = script.read_bytes()
            if text.startswith(b"#!"):
                script.chmod(0o755)
                script.write_bytes(text.replace(os.fsencode(source), os.fsencode(target)))
