"""What a session ran with: its interpreter and packages, and the project's commit."""

import ast
import asyncio
import contextlib
import re
import subprocess
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from ..outputs.bounds import one_line
from ..settings import Places

Ask = Callable[[str, dict[str, Any]], Awaitable[Any]]

_MAX_PACKAGES = 2000
# It reads folders' names alone, which takes a millisecond. Reading each package's metadata
# would hold up the first run. Its value is a string, which no formatter shortens.
_PROBE = """(lambda os, sys: "/".join(
    name for folder in sys.path if os.path.isdir(folder) and os.access(folder, os.R_OK)
    for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info"))
))(__import__("os"), __import__("sys"))"""


async def describe(places: Places, info: dict[str, Any], ask: Ask) -> dict[str, Any]:
    """`info` is the kernel's `kernel_info` reply. `ask` sends it a request and gives the reply."""
    language = info.get("language_info") or {}
    name = f"{str(language.get('name', '')).capitalize()} {language.get('version', '')}"
    packages = await _packages(ask) if info.get("implementation") == "ipython" else {}
    return {
        "interpreter": one_line(name),
        "packages": packages,
        "git_commit": await asyncio.to_thread(commit, places.root),
        "project_dir": str(places.root),
        "workspace_dir": str(places.workspace),
    }


async def _packages(ask: Ask) -> dict[str, str]:
    request = {"code": "", "silent": True, "store_history": False, "stop_on_error": False}
    reply = await ask("execute_request", {**request, "user_expressions": {"found": _PROBE}})
    found: dict[str, str] = {}
    with contextlib.suppress(KeyError, TypeError, ValueError, SyntaxError):
        text = ast.literal_eval(reply.content["user_expressions"]["found"]["data"]["text/plain"])
        for folder in str(text).split("/")[:_MAX_PACKAGES]:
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
