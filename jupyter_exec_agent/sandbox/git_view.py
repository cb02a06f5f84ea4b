"""Tells a session's `git` what the sandbox hides. `inkernel/git_command.py` is the other half."""

import json
import os
import re
from pathlib import Path

from ..settings import Paths
from .policy import Policy
from .tool_settings import global_excludes, repository_of


def write_git_view(library: Path, paths: Paths, policy: Policy | None) -> None:
    """There is no policy for a kernel that is not confined."""
    view: dict[str, object] = {"workspace": str(paths.workspace), "top": None}
    project = paths.root
    top = repository_of(project)
    if top and policy and policy.access(top / ".git") == "read":
        hidden = [path for path in policy.hidden if path.is_relative_to(project)]
        shown = [
            path
            for path in (*policy.read, *policy.write)
            if any(folder in path.parents for folder in hidden)
        ]
        outside = []
        if not policy.access(top):
            readable = [path for path in (*policy.read, *policy.write) if top in path.parents]
            outside = [".", *(f":(literal,exclude){path.relative_to(top)}" for path in readable)]
        excludes = library / "git-excludes"
        lines = _excludes(top, hidden, project if outside else top)
        excludes.write_bytes(global_excludes(project) + os.fsencode("\n".join(["", *lines, ""])))
        view |= {
            "top": str(top),
            "project": str(project),
            "hidden": [str(path.relative_to(top)) for path in hidden],
            "shown": [str(path.relative_to(top)) for path in shown],
            "outside_pathspecs": outside,
            "excludes": str(excludes),
        }
    (library / "git.json").write_text(json.dumps(view), "ascii")


def _excludes(top: Path, hidden: list[Path], visible: Path) -> list[str]:
    """Lines of a .gitignore for the hidden paths, and for all that is outside `visible`."""
    lines = []
    for folder in reversed((visible, *visible.parents)):
        if top in folder.parents:
            lines += [f"{_anchored(folder.parent, top)}/*", f"!{_anchored(folder, top)}/"]
    return [*lines, *(_anchored(path, top) for path in hidden)]


def _anchored(path: Path, top: Path) -> str:
    text = "".join(f"/{part}" for part in path.relative_to(top).parts)
    return re.sub(r"[*?\[\\ ]", r"\\\g<0>", text).replace("\n", "?")
