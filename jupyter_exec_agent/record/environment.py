"""Describes what a session runs with: its interpreter and packages, and the project's commit."""

import asyncio
import contextlib
import re
import subprocess
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from ..inkernel.protocol import QueryName
from ..outputs.bounds import one_line
from ..settings import Paths

Query = Callable[[QueryName], Awaitable[dict[str, Any]]]

_MAX_PACKAGES = 2000
_GIT_TIMEOUT_SECS = 5
# An installed package's metadata folder, such as `numpy-2.1.0.dist-info`.
_METADATA_FOLDER = re.compile(
    r"(?P<name>[\w.]{1,100})-(?P<version>[\w.+!]{1,100})(-.*)?\.\w+-info$"
)


async def describe(paths: Paths, info: dict[str, Any], query: Query) -> dict[str, Any]:
    """The value of `SessionRecord.environment`.

    `info` is the kernel's `kernel_info` reply, and `query` calls our code in the kernel.
    """
    language = info.get("language_info") or {}
    name = f"{str(language.get('name', '')).capitalize()} {language.get('version', '')}"
    packages = await _packages(query) if info.get("implementation") == "ipython" else {}
    return {
        "interpreter": one_line(name),
        "packages": packages,
        "git_commit": await asyncio.to_thread(git_commit, paths.root),
        "project_dir": str(paths.root),
        "workspace_dir": str(paths.workspace),
    }


async def _packages(query: Query) -> dict[str, str]:
    versions: dict[str, str] = {}
    with contextlib.suppress(KeyError, TypeError, OSError):
        for folder in (await query("installed"))["folders"][:_MAX_PACKAGES]:
            if match := _METADATA_FOLDER.match(folder):
                name = re.sub("[_.]+", "-", match["name"]).lower()
                # Of two installs, Python imports the one that comes first on its path.
                versions.setdefault(name, match["version"])
    return dict(sorted(versions.items()))


def git_commit(root: Path) -> str | None:
    """The project's git HEAD, if it has one.

    Whether the tree is clean is left out, as `git status` runs programs that a repository names.
    """
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return None
    command = ["git", "-C", str(root), "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        git = subprocess.run(command, capture_output=True, timeout=_GIT_TIMEOUT_SECS, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return git.stdout.decode().strip()
