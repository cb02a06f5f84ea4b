"""Chooses a project's record, so that its history follows the folder and not the path. It blocks.

Nothing is written into the project to mark it. A marker would be copied with the project, could
not be written to a read-only one, and could be forged by code that may write there.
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


def find_places(
    settings: ExecAgentSettings,
    root_dir: str | Path,
    log: logging.Logger | None = None,
    server_root_dir: str | Path | None = None,
) -> Paths:
    """The project's folders, with its record's as `state`. It creates nothing.

    `server_root_dir` is `ServerApp.root_dir`, which 0.1.0 took for the project even where the
    contents manager served another folder.
    """
    paths = Paths.of(settings, root_dir)
    identity = identify(paths.root)
    if settings.state_dir or identity is None:
        return paths
    log = log or logging.getLogger(__name__)
    entries = catalog.entries()
    found = (
        _bound_to_folder(entries, paths, identity)
        or _unbound_at_path(entries, paths, identity)
        or _moved_by_copying(entries, paths, settings)
    )
    if found is None and server_root_dir and Path(server_root_dir).resolve() != paths.root:
        earlier = Paths.of(settings, server_root_dir)
        found = next((e for e in entries if e.folder == earlier.state and not e.binding), None)
        if found:
            log.warning(
                "The agents' project is now %s, which the contents manager serves. Their history "
                "is kept. Move %s and %s there to keep their files too.",
                *(paths.root, earlier.workspace, earlier.notebooks),
            )
    if found:
        return dataclasses.replace(paths, state=found.folder)
    for entry in entries:
        was_bound_here = entry.binding and entry.project_path == paths.root
        if was_bound_here or (entry.binding is None and entry.folder == paths.state):
            log.info(
                "%s is a new folder, so it starts a new history. To give it the history of the "
                "folder that had this path, start once with --ExecAgentApp.state_dir=%s",
                *(paths.root, entry.folder),
            )
    return dataclasses.replace(paths, state=_unused_folder(paths.state))


def _bound_to_folder(
    entries: list[CatalogEntry], paths: Paths, identity: FolderIdentity
) -> CatalogEntry | None:
    """The record of this very folder, under its old name or a new one."""
    for entry in entries:
        if entry.binding is None or entry.binding.identity != identity:
            continue
        old_path = Path(entry.binding.path)
        # A snapshot of a file system has the same inodes as its original.
        if identify(old_path) == identity and not old_path.samefile(paths.root):
            continue
        if identity.birth_time_ns or entry.names_a_notebook_in(paths.notebooks):
            return entry
        # Without a birth time the inode may be a reused one, and a new project has no workspace.
        if old_path == paths.root and (paths.workspace.is_dir() or not entry.notebook_stamps):
            return entry
    return None


def _unbound_at_path(
    entries: list[CatalogEntry], paths: Paths, identity: FolderIdentity
) -> CatalogEntry | None:
    """The record that 0.1.0 kept for this path, unless the folder is plainly a newer one."""
    entry = next((e for e in entries if e.folder == paths.state and not e.binding), None)
    if entry is None or entry.names_a_notebook_in(paths.notebooks):
        return entry
    last_activity = entry.last_activity
    is_newer_folder = (
        entry.project_path == paths.root
        and identity.birth_time_ns is not None
        and last_activity is not None
        and identity.birth_time_ns / 1e9 > last_activity.timestamp()
    )
    return None if is_newer_folder else entry


def _moved_by_copying(
    entries: list[CatalogEntry], paths: Paths, settings: ExecAgentSettings
) -> CatalogEntry | None:
    """A move to another disk, or a restore, makes a new folder that holds the old notebooks."""
    if not paths.notebooks.is_relative_to(paths.root) or not paths.notebooks.is_dir():
        return None
    for entry in entries:
        if not entry.wrote_a_notebook_in(paths.notebooks) or _original_exists(entry, paths):
            continue
        if entry.project_path == paths.root or not _code_could_write(entries, paths, settings):
            return entry
    return None


def _original_exists(entry: CatalogEntry, paths: Paths) -> bool:
    if entry.binding:
        return entry.find_project(also_in=[paths.root.parent]) is not None
    path = entry.project_path
    if path is None:
        return True
    if os.path.realpath(path) == str(paths.root):  # a link to the new place stands at the old one
        return False
    return entry.names_a_notebook_in(path / paths.notebooks.relative_to(paths.root))


def _code_could_write(
    entries: list[CatalogEntry], paths: Paths, settings: ExecAgentSettings
) -> bool:
    """Whether confined code, of any project, could have put the notebooks here to gain a record."""
    writable = catalog.writable_folders(settings, paths)
    ancestors = {identify(folder): folder for folder in paths.root.parents}
    for entry in entries:
        renamed = ancestors.get(entry.binding.identity) if entry.binding else None
        if root := renamed or entry.project_path:
            writable += [Path(os.path.normpath(root / folder)) for folder in entry.writable]
    return any(paths.notebooks.is_relative_to(folder) for folder in writable)


def _unused_folder(first_choice: Path) -> Path:
    """Two servers that start in one new project choose the same, and the lock then decides."""
    numbered = (first_choice.with_name(f"{first_choice.name}-{n}") for n in itertools.count(2))
    choices = itertools.chain([first_choice], numbered)
    return next(folder for folder in choices if not CatalogEntry(folder).is_in_use)
