"""Where a notebook's project and workspace are on this machine."""

import os
from pathlib import Path
from typing import NamedTuple

from ...record import catalog
from ...record.cells import Node


class OriginalPaths(NamedTuple):
    project: Path | None
    workspace: Path | None


def workspace_in_project(session: Node) -> Path:
    """Where the workspace was, from the project. One that was outside it gets the usual name."""
    environment = session.get("environment", {})
    project, workspace = (
        Path(os.path.normpath(environment.get(f"{name}_dir", name)))
        for name in ("project", "workspace")
    )
    inside = project.is_absolute() and workspace.is_relative_to(project)
    return workspace.relative_to(project) if inside else Path("agent-workspace")


def locate(
    session: Node, notebook: Path, is_own: bool, project: Path | None = None
) -> OriginalPaths:
    """Only a notebook that this user's own server signed is followed to the folders it names."""
    environment, relative = session.get("environment", {}), workspace_in_project(session)
    if project:
        workspace = (project / relative).resolve()
        is_there = workspace.is_dir() and workspace.is_relative_to(project)
        return OriginalPaths(project, workspace if is_there else None)
    if relative.parts and (is_own or relative == Path("agent-workspace")):
        folder = notebook.resolve().parent
        for near in (folder.parent, folder):
            if (near / relative).is_dir() and is_own:
                return OriginalPaths(near, (near / relative).resolve())
            # The folder around a notebook that was downloaded may be the home folder.
            if (near / relative).is_dir() and not (near / relative).is_symlink():
                return OriginalPaths(None, near / relative)
    if not is_own or not environment.get("workspace_dir"):
        return OriginalPaths(None, None)
    project, workspace = _present_project(session), Path(environment["workspace_dir"])
    if project and workspace.is_relative_to(environment["project_dir"]):
        workspace = project / relative
    return (
        OriginalPaths(project, workspace)
        if project and workspace.is_dir()
        else OriginalPaths(None, None)
    )


def _present_project(session: Node) -> Path | None:
    """The project may have moved since the session, and another may have taken its path."""
    for entry in catalog.entries():
        if entry.binding and entry.has_session(session["session_id"]):
            return entry.find_project()
    return Path(session["environment"]["project_dir"])
