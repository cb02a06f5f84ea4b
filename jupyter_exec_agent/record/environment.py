"""What a session ran with: its interpreter and packages, and the project's commit."""

import asyncio
import contextlib
import re
import subprocess
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from ..outputs.bounds import one_line
from ..settings import Paths

Query = Callable[[str], Awaitable[dict[str, Any]]]

_MAX_PACKAGES = 2000


async def describe(paths: Paths, info: dict[str, Any], query: Query) -> dict[str, Any]:
    """`info` is the kernel's `kernel_info` reply. `query` calls our code in the kernel."""
    language = info.get("language_info") or {}
    name = f"{str(language.get('name', '')).capitalize()} {language.get('version', '')}"
    packages = await _packages(query) if info.get("implementation") == "ipython" else {}
    return {
        "interpreter": one_line(name),
        "packages": packages,
        "git_commit": await asyncio.to_thread(commit, paths.root),
        "project_dir": str(paths.root),
        "workspace_dir": str(paths.workspace),
    }


async def _packages(query: Query) -> dict[str, str]:
    found: dict[str, str] = {}
    with contextlib.suppress(KeyError, TypeError, OSError):
        for folder in (await query("installed"))["folders"][:_MAX_PACKAGES]:
            if parts := re.match(r"([\w.]{1,100})-([\w.+!]{1,100})(-.*)?\.\w+-info$", folder):
                # The first on the path is the one that is imported.
                found.setdefault(re.sub("[_.]+", "-", parts[1]).lower(), parts[2])
    return dict(sorted(found.items()))


def commit(root: Path) -> str | None:
    """Not whether the tree is clean: `git status` runs programs that a repository names."""
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return None
    command = ["git", "-C", str(root), "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        found = subprocess.run(command, capture_output=True, timeout=5, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return found.stdout.decode().strip()
