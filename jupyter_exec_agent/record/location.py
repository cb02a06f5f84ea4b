"""Finds a project's record, so that the history follows the folder when it is renamed or moved.

Nothing is written into the project to mark it. A marker file would be copied with the project,
could not be written to a read-only one, and could be forged by code that may write there.

Everything here blocks.
"""

import dataclasses
import itertools
import logging
import os
from pathlib import Path

from ..settings import ExecAgentSettings, Paths
from . import catalog
from .catalog import CatalogEntry
from .folder_identity import FolderIdentity, identify


def find_paths(
    settings: ExecAgentSettings,
    root_dir: str | Path,
    log: logging.Logger | None = None,
    server_root_dir: str | Path | None = None,
) -> Paths:
    """The project's paths, with `state` set to the folder of its record. Nothing is created.

    `server_root_dir` is `ServerApp.root_dir`. Release 0.1.0 took that for the project, even when
    the contents manager served another folder.
    """
    paths = Paths.of(settings, root_dir)
    identity = identify(paths.root)
    if settings.state_dir or identity is None:
        return paths
    log = log or logging.getLogger(__name__)
    entries = catalog.list_entries()
    entry = (
        _find_by_identity(entries, paths, identity)
        or _find_legacy_by_path(entries, paths, identity)
        or _find_by_notebooks(entries, paths, settings)
    )
    if entry is None and server_root_dir and Path(server_root_dir).resolve() != paths.root:
        server_paths = Paths.of(settings, server_root_dir)
        entry = _legacy_entry(entries, server_paths)
        if entry:
            log.warning(
                "The agents' project is now %s, which the contents manager serves. Their history "
                "is kept. Move %s and %s there to keep their files too.",
                paths.root,
                server_paths.workspace,
                server_paths.notebooks,
            )
    if entry:
        return dataclasses.replace(paths, state=entry.folder)
    _log_earlier_records(entries, paths, log)
    return dataclasses.replace(paths, state=_unused_folder(paths.state))


def _find_by_identity(
    entries: list[CatalogEntry], paths: Paths, identity: FolderIdentity
) -> CatalogEntry | None:
    """The record of this same folder, under its old name or a new one."""
    for entry in entries:
        if entry.project is None or entry.project.identity != identity:
            continue
        old_path = Path(entry.project.path)
        # A file system snapshot has the same inodes as its original, but is another folder.
        if identify(old_path) == identity and not old_path.samefile(paths.root):
            continue
        if identity.birth_time_ns or entry.has_notebook_name_in(paths.notebooks):
            return entry
        # Without a birth time, a new folder may have reused the inode. It would lack a workspace.
        if old_path == paths.root and (paths.workspace.is_dir() or not entry.notebook_stamps):
            return entry
    return None


def _find_legacy_by_path(
    entries: list[CatalogEntry], paths: Paths, identity: FolderIdentity
) -> CatalogEntry | None:
    """The record that 0.1.0 kept for this path, unless the folder was created after it."""
    entry = _legacy_entry(entries, paths)
    if entry is None or entry.has_notebook_name_in(paths.notebooks):
        return entry
    last_activity = entry.last_activity
    is_newer_folder = (
        entry.project_path == paths.root
        and identity.birth_time_ns is not None
        and last_activity is not None
        and identity.birth_time_ns / 1e9 > last_activity.timestamp()
    )
    return None if is_newer_folder else entry


def _legacy_entry(entries: list[CatalogEntry], paths: Paths) -> CatalogEntry | None:
    """Release 0.1.0 named a record after its project's path, and saved no `ProjectInfo`."""
    for entry in entries:
        if entry.folder == paths.state and entry.project is None:
            return entry
    return None


def _find_by_notebooks(
    entries: list[CatalogEntry], paths: Paths, settings: ExecAgentSettings
) -> CatalogEntry | None:
    """The record whose notebooks are here, if its own project is gone.

    A move to another disk, or a restore from a backup, makes a folder with a new identity.
    """
    if not paths.notebooks.is_relative_to(paths.root) or not paths.notebooks.is_dir():
        return None
    for entry in entries:
        if not entry.has_original_notebook_in(paths.notebooks):
            continue
        if _original_project_exists(entry, paths):
            continue
        if entry.project_path == paths.root or not _could_be_planted(entries, paths, settings):
            return entry
    return None


def _original_project_exists(entry: CatalogEntry, paths: Paths) -> bool:
    if entry.project:
        return entry.find_project(also_in=[paths.root.parent]) is not None
    old_path = entry.project_path
    if old_path is None:
        return True
    if os.path.realpath(old_path) == str(paths.root):  # the old path is a symlink to the new one
        return False
    return entry.has_notebook_name_in(old_path / paths.notebooks.relative_to(paths.root))


def _could_be_planted(
    entries: list[CatalogEntry], paths: Paths, settings: ExecAgentSettings
) -> bool:
    """Whether confined code, of any project, could have put notebooks here to claim a record."""
    writable = catalog.writable_folders(settings, paths)
    ancestors = {identify(folder): folder for folder in paths.root.parents}
    for entry in entries:
        # A project that contains this one may have been renamed since its record was last open.
        current_path = ancestors.get(entry.project.identity) if entry.project else None
        if root := current_path or entry.project_path:
            writable += [Path(os.path.normpath(root / folder)) for folder in entry.writable]
    return any(paths.notebooks.is_relative_to(folder) for folder in writable)


def _log_earlier_records(entries: list[CatalogEntry], paths: Paths, log: logging.Logger) -> None:
    """Tell the owner how to adopt the record of an earlier folder that had this path."""
    for entry in entries:
        if entry.project:
            had_this_path = entry.project_path == paths.root
        else:
            had_this_path = entry.folder == paths.state
        if had_this_path:
            log.info(
                "%s is a new folder, so it starts a new history. To give it the history of the "
                "folder that had this path, start once with --ExecAgentApp.state_dir=%s",
                paths.root,
                entry.folder,
            )


def _unused_folder(first_choice: Path) -> Path:
    """Two servers that start in one new project pick the same folder, and its lock admits one."""
    numbered = (first_choice.with_name(f"{first_choice.name}-{n}") for n in itertools.count(2))
    choices = itertools.chain([first_choice], numbered)
    return next(folder for folder in choices if not CatalogEntry(folder).holds_record)
