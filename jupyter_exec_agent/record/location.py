"""Chooses a project's record, so that its history follows the folder and not the path. It blocks.

Nothing is written into the project to mark it. A marker would be copied with the project, could
not be written to a read-only one, and could be forged by code that may write there.
"""

import dataclasses
import itertools
import logging
import os
from pathlib import Path

from ..settings import ExecAgentSettings, Places
from . import catalog
from .catalog import CatalogEntry
from .folder_identity import FolderIdentity, identify


def find_places(
    settings: ExecAgentSettings,
    root_dir: str | Path,
    log: logging.Logger | None = None,
    server_root_dir: str | Path | None = None,
) -> Places:
    """The project's folders, with its record's as `state`. It creates nothing.

    `server_root_dir` is `ServerApp.root_dir`, which 0.1.0 took for the project even where the
    contents manager served another folder.
    """
    places = Places.of(settings, root_dir)
    identity = identify(places.root)
    if settings.state_dir or identity is None:
        return places
    log = log or logging.getLogger(__name__)
    entries = catalog.entries()
    found = (
        _bound_to_folder(entries, places, identity)
        or _unbound_at_path(entries, places, identity)
        or _moved_by_copying(entries, places, settings)
    )
    if found is None and server_root_dir and Path(server_root_dir).resolve() != places.root:
        earlier = Places.of(settings, server_root_dir)
        found = next((e for e in entries if e.folder == earlier.state and not e.binding), None)
        if found:
            log.warning(
                "The agents' project is now %s, which the contents manager serves. Their history "
                "is kept. Move %s and %s there to keep their files too.",
                *(places.root, earlier.workspace, earlier.notebooks),
            )
    if found:
        return dataclasses.replace(places, state=found.folder)
    for entry in entries:
        was_bound_here = entry.binding and entry.project_path == places.root
        if was_bound_here or (entry.binding is None and entry.folder == places.state):
            log.info(
                "%s is a new folder, so it starts a new history. To give it the history of the "
                "folder that had this path, start once with --ExecAgentApp.state_dir=%s",
                *(places.root, entry.folder),
            )
    return dataclasses.replace(places, state=_unused_folder(places.state))


def _bound_to_folder(
    entries: list[CatalogEntry], places: Places, identity: FolderIdentity
) -> CatalogEntry | None:
    """The record of this very folder, under its old name or a new one."""
    for entry in entries:
        if entry.binding is None or entry.binding.identity != identity:
            continue
        old_path = Path(entry.binding.path)
        # A snapshot of a file system has the same inodes as its original.
        if identify(old_path) == identity and not old_path.samefile(places.root):
            continue
        if identity.birth_time_ns or entry.names_a_notebook_in(places.notebooks):
            return entry
        # Without a birth time the inode may be a reused one, and a new project has no workspace.
        if old_path == places.root and (places.workspace.is_dir() or not entry.notebook_stamps):
            return entry
    return None


def _unbound_at_path(
    entries: list[CatalogEntry], places: Places, identity: FolderIdentity
) -> CatalogEntry | None:
    """The record that 0.1.0 kept for this path, unless the folder is plainly a newer one."""
    entry = next((e for e in entries if e.folder == places.state and not e.binding), None)
    if entry is None or entry.names_a_notebook_in(places.notebooks):
        return entry
    last_activity = entry.last_activity
    is_newer_folder = (
        entry.project_path == places.root
        and identity.birth_time_ns is not None
        and last_activity is not None
        and identity.birth_time_ns / 1e9 > last_activity.timestamp()
    )
    return None if is_newer_folder else entry


def _moved_by_copying(
    entries: list[CatalogEntry], places: Places, settings: ExecAgentSettings
) -> CatalogEntry | None:
    """A move to another disk, or a restore, makes a new folder that holds the old notebooks."""
    if not places.notebooks.is_relative_to(places.root) or not places.notebooks.is_dir():
        return None
    for entry in entries:
        if not entry.wrote_a_notebook_in(places.notebooks) or _original_exists(entry, places):
            continue
        if entry.project_path == places.root or not _code_could_write(entries, places, settings):
            return entry
    return None


def _original_exists(entry: CatalogEntry, places: Places) -> bool:
    if entry.binding:
        return entry.find_project(also_in=[places.root.parent]) is not None
    path = entry.project_path
    if path is None:
        return True
    if os.path.realpath(path) == str(places.root):  # a link to the new place stands at the old one
        return False
    return entry.names_a_notebook_in(path / places.notebooks.relative_to(places.root))


def _code_could_write(
    entries: list[CatalogEntry], places: Places, settings: ExecAgentSettings
) -> bool:
    """Whether confined code, of any project, could have put the notebooks here to gain a record."""
    writable = catalog.writable_folders(settings, places)
    ancestors = {identify(folder): folder for folder in places.root.parents}
    for entry in entries:
        renamed = ancestors.get(entry.binding.identity) if entry.binding else None
        if root := renamed or entry.project_path:
            writable += [Path(os.path.normpath(root / folder)) for folder in entry.writable]
    return any(places.notebooks.is_relative_to(folder) for folder in writable)


def _unused_folder(first_choice: Path) -> Path:
    """Two servers that start in one new project choose the same, and the lock then decides."""
    numbered = (first_choice.with_name(f"{first_choice.name}-{n}") for n in itertools.count(2))
    choices = itertools.chain([first_choice], numbered)
    return next(folder for folder in choices if not CatalogEntry(folder).is_in_use)
