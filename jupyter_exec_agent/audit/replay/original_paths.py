"""Finds the project and the workspace that a notebook was recorded in, on this machine."""

import os
from pathlib import Path
from typing import NamedTuple

from ...record import catalog
from ...record.cells import Node

_DEFAULT_WORKSPACE = Path("agent-workspace")


class OriginalPaths(NamedTuple):
    """Where a recorded session's folders are today. Each is None if it was not found."""

    project: Path | None
    workspace: Path | None


_NOT_FOUND = OriginalPaths(None, None)


def workspace_in_project(session: Node) -> Path:
    """The workspace's path relative to the project, or the default one if it was outside it."""
    environment = session.get("environment", {})
    project = Path(os.path.normpath(environment.get("project_dir", "")))
    workspace = Path(os.path.normpath(environment.get("workspace_dir", "")))
    if project.is_absolute() and workspace.is_relative_to(project):
        return workspace.relative_to(project)
    return _DEFAULT_WORKSPACE


def locate(
    session: Node, notebook: Path, is_own: bool, project: Path | None = None
) -> OriginalPaths:
    """Look in `project` if the user gave one, else near the notebook, else where it was recorded.

    `session` is the notebook's metadata. The paths in it are trusted only if `is_own`, which means
    that one of this user's own servers signed the notebook.
    """
    relative = workspace_in_project(session)
    if project:
        workspace = (project / relative).resolve()
        is_usable = workspace.is_dir() and workspace.is_relative_to(project)
        return OriginalPaths(project, workspace if is_usable else None)
    if nearby := _find_near_notebook(notebook, relative, is_own):
        return nearby
    return _find_recorded(session, relative) if is_own else _NOT_FOUND


def _find_near_notebook(notebook: Path, relative: Path, is_own: bool) -> OriginalPaths | None:
    if not relative.parts or not (is_own or relative == _DEFAULT_WORKSPACE):
        return None
    folder = notebook.resolve().parent
    for candidate in (folder.parent, folder):
        workspace = candidate / relative
        if not workspace.is_dir():
            continue
        if is_own:
            return OriginalPaths(candidate, workspace.resolve())
        # The folder around a downloaded notebook may be the home folder, so it is no project.
        if not workspace.is_symlink():
            return OriginalPaths(None, workspace)
    return None


def _find_recorded(session: Node, relative: Path) -> OriginalPaths:
    environment = session.get("environment", {})
    if not environment.get("workspace_dir"):
        return _NOT_FOUND
    project = _current_project_path(session)
    if project is None:
        return _NOT_FOUND
    workspace = Path(environment["workspace_dir"])
    if workspace.is_relative_to(environment["project_dir"]):
        workspace = project / relative
    return OriginalPaths(project, workspace) if workspace.is_dir() else _NOT_FOUND


def _current_project_path(session: Node) -> Path | None:
    """The project may have moved since the session, and another may have taken its path."""
    for entry in catalog.list_entries():
        if entry.project and entry.has_session(session["session_id"]):
            return entry.find_project()
    return Path(session["environment"]["project_dir"])
